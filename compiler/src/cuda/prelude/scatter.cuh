// Combines terms into shared outputs, with results that do not depend on the order of the threads.
//
// Integers, minima and maxima are atomic operations. A float sum, unless it is of whole rows (`segments.cuh`), goes through
// a *table*, with a *cell* for each place. A first launch, the *survey*, finds the greatest exponent among each place's
// terms. The second adds them as 112-bit integers on that scale, and a third adds each total to its place.
// Where the host knows no bound on the terms, two launches come first: one counts them, and one clears enough cells.

namespace fk {

template <class Word> FK_INLINE Word load_racing(u64 at) {
  Word bits;
  if constexpr (sizeof(Word) == 8) asm volatile("ld." FK_RELAXED "u64 %0, [%1];" : "=l"(bits) : "l"(at) : "memory");
  else asm volatile("ld." FK_RELAXED "u32 %0, [%1];" : "=r"(bits) : "l"(at) : "memory");
  return bits;
}

// A 64-bit address is in global memory, and a 32-bit one in shared memory.
template <Reducer How, class Address, class T> FK_INLINE void atomic(Address at, T term) {
#define FK_REDUCE(operation, in) \
  if constexpr (sizeof(Address) == 8) asm volatile("red.global." operation " [%0], %1;" ::"l"(at), in(term) : "memory"); \
  else asm volatile("red.shared." operation " [%0], %1;" ::"r"(at), in(term) : "memory");
#define FK_ATOMIC(Type, in, sum, order) \
  if constexpr (same<T, Type> && How == Add) { FK_REDUCE("add." sum, in) } \
  if constexpr (same<T, Type> && How == Min) { FK_REDUCE("min." order, in) } \
  if constexpr (same<T, Type> && How == Max) { FK_REDUCE("max." order, in) }
  FK_ATOMIC(u32, "r", "u32", "u32")
  FK_ATOMIC(i32, "r", "u32", "s32")
  FK_ATOMIC(u64, "l", "u64", "u64")
  FK_ATOMIC(i64, "l", "u64", "s64")
  if constexpr (same<T, f32>) asm volatile("red.global.add.f32 [%0], %1;" ::"l"(at), "f"(term) : "memory");
#if __CUDA_ARCH__ >= 600
  if constexpr (same<T, f64>) asm volatile("red.global.add.f64 [%0], %1;" ::"l"(at), "d"(term) : "memory");
#endif
}

FK_INLINE u32 compare_and_swap(u64 at, u32 expected, u32 next) {
  asm volatile("atom.global.cas.b32 %0, [%1], %0, %2;" : "+r"(expected) : "l"(at), "r"(next) : "memory");
  return expected;
}

// For the operations that have no instruction. A short scalar is updated within the aligned word that holds it.
template <Reducer How, class Word, class O> FK_INLINE void update_word(const O& output, u64 at, typename O::Reg term) {
  const u32 shift = at % sizeof(Word) * 8;
  const Word mask = Word(~0ull >> (64 - 8 * output.size())) << shift;
  at -= shift / 8;
#pragma unroll 1
  for (Word seen = load_racing<Word>(at);;) {
    const Word total = Word(output.encoded(combine(How, output.decoded(seen >> shift), term)));
    const Word next = (seen & ~mask) | (total << shift & mask);
    if (next == seen) return;
    const Word found = compare_and_swap(at, seen, next);
    if (found == seen) return;
    seen = found;
  }
}

// A cell has two words. The top 16 bits of the second are the greatest biased exponent plus one, and
// the rest of it, less `zero`, is the high part of the total. If that exponent is `special`, the first
// word has a bit for each infinity instead, and both for a NaN.
template <class T> struct FixedPoint {
  static constexpr int fraction = same<T, f32> ? 23 : 52, bias = same<T, f32> ? 127 : 1023, special = 2 * bias + 1;
  // The bits that are kept below the leading bit of the greatest term.
  static constexpr int digits = same<T, f32> ? 48 : 61;
  static constexpr u64 zero = 1ull << 47;
};

// `x * 2^k` in two steps, because `2^k` alone may be out of range.
template <class T> FK_INLINE T times_power_of_two(T x, i32 k) {
  using F = FixedPoint<T>;
  const auto power = [](i32 k) { return decode<T, T>(u64(k + F::bias) << F::fraction); };
  return x * power(k >> 1) * power(k - (k >> 1));
}

template <class O> FK_INLINE u64 count_address(const O& output) { return output.words[Cells] - CellBytes; }

// Stops at the number past which the table is no hash table, since every term updates the same word.
template <class O> FK_INLINE void count_term(const O& output) {
  if (load_racing<u64>(count_address(output)) < output.words[Slots] / PlacesPerTerm) atomic<Add>(count_address(output), u64(1));
}

// A `Counted` table has room for a cell for each place. For a few terms, the start of that room is a hash table.
template <class O> FK_INLINE O with_counted_size(O output) {
  if (!(output.flags & Counted)) return output;
  const u64 terms = load<u64, u64, true>(count_address(output));
  if (terms < output.words[Slots] / PlacesPerTerm) {
    output.words[Slots] = 2ull << (64 - leading_zeros(terms));
    output.words[Keys] = output.words[Cells] + CellBytes * output.words[Slots];
  }
  return output;
}

// With keys the table is a hash table, which is at most half full. Adjacent places get adjacent cells.
template <class O> FK_INLINE u64 cell_of(const O& output, u64 at) {
  u64 slot = (at - output.words[Lowest]) >> (output.size() == 8 ? 3 : output.size() / 2);
  if (output.words[Keys] != 0) {
    const u64 mixed = (slot / 32 + 1) * 0x9e3779b97f4a7c15ull;
#pragma unroll 1
    for (slot += (mixed >> 32 ^ mixed >> 24) * 32;; slot += 33) {
      slot &= output.words[Slots] - 1;
      const u64 key = compare_and_swap(output.words[Keys] + 8 * slot, u64(0), at);
      if (key == 0 || key == at) break;
    }
  }
  return output.words[Cells] + CellBytes * slot;
}

template <bool MayBeCounted, class O, class T> FK_INLINE void add_to_table(const O& output, u64 at, T term) {
  using F = FixedPoint<T>;
  if (to_bits(term) == to_bits(T(-0.0f))) return;
  if (MayBeCounted && output.flags & Prepares) return count_term(output);
  const u64 cell = cell_of(MayBeCounted ? with_counted_size(output) : output, at), own = to_bits(abs(term)) >> F::fraction;
  if (output.flags & Surveys) return atomic<Max>(cell + 8, (own + 1) << 48 | F::zero);
  const i32 greatest = i32(load_racing<u64>(cell + 8) >> 48) - 1;
  if (greatest == F::special) {
    const u64 kinds = term != term ? 3 : term > 0 ? 1 : 2;
    if (own == F::special) asm volatile("red.global.or.b64 [%0], %1;" ::"l"(cell), "l"(kinds) : "memory");
    return;
  }
  const i64 fixed = saturate_i64(round_ties_even(times_power_of_two(term, F::digits + F::bias - greatest)));
  u64 before;
  asm volatile("atom.global.add.u64 %0, [%1], %2;" : "=l"(before) : "l"(cell), "l"(fixed) : "memory");
  if (const i64 carry = (fixed >> 63) + (before + fixed < before)) atomic<Add>(cell + 8, carry);
}

// Adds the total in each cell to its place or, if it `Prepares` the table, clears the cells.
template <class Reg, class Mem, class Call> FK_INLINE void run_settle(const Call& call) {
  using F = FixedPoint<Reg>;
  auto place = with_counted_size(Operand<0, 0, TableWords, InOut, false, Reg, Mem, 0>(call, u64(0)));
#pragma unroll 1
  for (u64 slot = this_thread(); slot < place.words[Slots]; slot += all_threads()) {
    const u64 cell = place.words[Cells] + CellBytes * slot;
    if (place.flags & Prepares) {
      Vector<u64, 2>{}.store<false>(cell);
      if (place.words[Keys] != 0) store<u64>(place.words[Keys] + 8 * slot, u64(0));
      continue;
    }
    const u64 high = load<u64, u64, true>(cell + 8);
    if (high == 0) continue;
    const i64 low = load<i64, i64, true>(cell);
    const i32 greatest = i32(high >> 48) - 1;
    const f64 fixed = f64(i64(high % (1ull << 48) - F::zero) + (low < 0)) * 0x1p64 + f64(low);
    const f64 special = from_bits(low == 1 ? 0x7ffull << 52 : low == 2 ? 0xfffull << 52 : 0xfffull << 51);
    const f64 total = greatest == F::special ? special : times_power_of_two(fixed, greatest - F::bias - F::digits);
    place.address = place.words[Keys] != 0 ? load<u64, u64, true>(place.words[Keys] + 8 * slot) : place.words[Lowest] + slot * place.size();
    place.store(0, Reg(f64(place.load(0)) + total));
  }
}

template <class O> constexpr Reducer reducer_of = O::role == Added ? Add : O::role == Multiplied ? Mul : O::role == Minimised ? Min : Max;
template <class O> constexpr bool may_be_private = O::is_shared && !is_float<typename O::Reg> && O::own_words == PrivateWords;

FK_INLINE char* private_copies() {
  extern __shared__ u64 copies[];
  return reinterpret_cast<char*>(copies);
}

// `FloatAtomics` says that a float sum need not be `Tabled`.
template <bool FloatAtomics, bool MayBeCounted, class O> FK_INLINE void scatter(const O& output, int component, typename O::Reg term) {
  using Reg = typename O::Reg;
  constexpr Reducer how = reducer_of<O>;
  u64 at = output.address_of(0, component);
  if constexpr (how == Add && is_float<Reg> && O::own_words == TableWords) {
    if (!FloatAtomics || output.flags & Tabled) return add_to_table<MayBeCounted>(output, at, term);
  }
  if (output.flags & Surveys) return;
  if constexpr (is_float<Reg> ? how == Add && (same<Reg, f32> || __CUDA_ARCH__ >= 600) : how != Mul && sizeof(typename O::Mem) >= 4) {
    if constexpr (may_be_private<O>) {
      if (output.flags & Private) return atomic<how>(u32(at), term);
    }
    atomic<how>(at, term);
  } else if constexpr (sizeof(Reg) == 8) {
    update_word<how, u64>(output, at, term);
  } else {
    update_word<how, u32>(output, at, term);
  }
}

// Fills this block's copy of a `Private` output with the identity or, with `Merges`, combines it into the output.
template <bool Merges, class O, class Call> FK_INLINE void visit_private_copy(const Call& call) {
  if constexpr (may_be_private<O>) {
    using Reg = typename O::Reg;
    const O output(call, call.addresses[O::column]);
    const Reg nothing = identity<Reg>(reducer_of<O>);
#pragma unroll 1
    for (u32 offset = threadIdx.x * sizeof(Reg); offset < output.words[PrivateBytes]; offset += blockDim.x * sizeof(Reg)) {
      Reg& total = *reinterpret_cast<Reg*>(private_copies() + u32(output.address) + offset);
      if (!Merges) total = nothing;
      else if (total != nothing) atomic<reducer_of<O>>(output.words[Home] + offset, total);
    }
  }
}

// Runs an elementwise kernel that has shared outputs. A thread takes many tasks, to pay for its block's copies.
template <class K, class Call, class... O> FK_INLINE void scatter_tasks(const Call& call, List<O...>) {
  constexpr bool has_copies = (may_be_private<O> || ...);
  (visit_private_copy<false, O>(call), ...);
  if (has_copies) block_barrier();
  // nvcc would compute it anew for each term.
  const u32 copies = has_copies ? pinned(shared_address(private_copies())) : 0;
#pragma unroll 1
  for (u64 task = this_thread(); task < call.tasks; task += all_threads()) {
    auto position = Position<Call>::template of_task<true>(call, task);
    ((position.columns[O::column] += may_be_private<O> && call.flags[O::column] & Private ? copies : 0), ...);
    map_at<K>(call, position, Argument<O, K::lanes, K::uses_vectors>(O(call, position))...);
  }
  if (has_copies) block_barrier();
  (visit_private_copy<true, O>(call), ...);
}

template <class K, class Call> FK_INLINE void run_scatter(const Call& call) { scatter_tasks<K>(call, typename K::Operands()); }

}  // namespace fk
