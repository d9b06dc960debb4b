// A resident row that is too long for one block is *split* into *parts*, each of which a block holds.
//
// Blocks cannot wait for each other, so each loop with reductions is a launch, or *phase*. In it every block runs the
// body up to that loop, and publishes its own totals. Later phases collect them, and the `StoringPhase` writes the rows.
// More totals than a block has threads are first *gathered* into fewer, by one more launch.

namespace fk {

// A row has `Words` lists of totals at `exchange`: a total for each part, and then the gathered ones.
template <class Call, bool Splits, int Words, int Scalars> struct Split {
  static constexpr u32 part_scalars = BlockThreads * Scalars;
  const Call& call;
  // The row's number in the launch.
  u64 row;

  FK_INLINE u32 phase() const { return Splits ? call.phase : AllPhases; }
  FK_INLINE bool ends_before(u32 loop) const { return phase() < loop; }
  FK_INLINE bool collects(u32 loop) const { return Splits && loop < call.published_loops; }
  FK_INLINE bool gathers() const { return call.published_loops > phase(); }
  FK_INLINE bool stores_rows() const { return phase() == AllPhases || phase() == StoringPhase; }
  FK_INLINE bool is_last() const { return phase() >= LastPhase; }

  // The grid's first axis counts the tasks, and the others the parts.
  static FK_INLINE u32 part() { return Splits ? blockIdx.z * gridDim.y + blockIdx.y : 0; }
  static FK_INLINE u32 scalars_in(u32 part, u64 length) { return u32(min(length - min(length, u64(part) * part_scalars), u64(part_scalars))); }

  // How many of the first `length` scalars this block has. One that only combines totals has none.
  FK_INLINE u32 own(u64 length) const {
    if (phase() == AllPhases) return u32(length);
    keep_branch();
    return gathers() || is_last() ? 0 : scalars_in(part(), length);
  }

  FK_INLINE u32 parts() const { return call.row_parts; }
  FK_INLINE u32 gathered() const { return parts() > BlockThreads ? (parts() - 1) / BlockThreads + 1 : 0; }
  FK_INLINE u64 place(u32 word, u32 n) const { return call.exchange + 8 * ((row * Words + word) * (parts() + gathered()) + n); }
  template <class T> FK_INLINE T read(u32 word, u32 n) const { return load<T, T, false>(place(word, n)); }

  template <class T> FK_INLINE void publish(u32 word, T total) const {
    if (threadIdx.x == 0) store<T>(place(word, (gathers() ? parts() : 0) + part()), total);
  }

  // This thread's share of a loop's totals. `of_part` gives the total of one part.
  template <class T, class OfPart> FK_INLINE T collect(Reducer how, u32 loop, u32 word, OfPart of_part) const {
    if (phase() == loop || gathered() == 0) {
      const u32 n = (phase() == loop ? part() * BlockThreads : 0) + threadIdx.x;
      return n < parts() ? of_part(n) : identity<T>(how);
    }
    T total = identity<T>(how);
#pragma unroll 1
    for (u32 n = threadIdx.x; n < gathered(); n += BlockThreads) total = combine(how, total, read<T>(word, parts() + n));
    return total;
  }

  template <class T> FK_INLINE T collect(Reducer how, u32 loop, u32 word) const {
    return collect<T>(how, loop, word, [&](u32 part) { return read<T>(word, part); });
  }

  // A *centred sum* adds up a function of `term - centre`, where an earlier loop's total of the same terms decides the
  // centre. It needs no phase of its own: each part takes the sum about its own centre, and that is corrected later.

  // Publishes the sum of `exp(term - own)`, and `own`: the part's greatest term, made finite.
  template <class Threads, class T, class Exp>
  FK_INLINE void publish_exponentials(const Threads& group, u32 word, T (&terms)[Scalars], u32 live, T greatest, Exp exp) const {
    const T own = min(max(greatest, -largest<T>()), largest<T>());
    T sum = identity<T>(Add);
    // Four turns, to keep the code short.
#pragma unroll 1
    for (int turn = 0; turn < 4; ++turn, rotate_left<Scalars / 4>(terms)) {
#pragma unroll
      for (int slot = 0; slot < Scalars / 4; ++slot) take_if(turn * (Scalars / 4) + slot < live, Add, sum, exp(terms[slot] - own));
    }
    group.reduce_each(Total<Add, T>{sum});
    publish(word, sum), publish(word + 1, own);
  }

  template <class T, class Exp> FK_INLINE T collect_exponentials(u32 loop, u32 word, T centre, Exp exp) const {
    return collect<T>(Add, loop, word, [&](u32 part) { return read<T>(word, part) * exp(read<T>(word + 1, part) - centre); });
  }

  // Publishes the sum of `(term - own)^2`, `own`, which is near the part's mean, and the sum of `term - own`,
  // scaled down so that it is infinite only if a term is.
  template <class Threads, class T>
  FK_INLINE void publish_squares(const Threads& group, u32 word, const T (&terms)[Scalars], u32 live, T sum, u64 length) const {
    const T mean = sum / T(scalars_in(part(), length)), own = abs(mean) <= largest<T>() ? mean : T(0);
    T squares = identity<T>(Add), excess = squares;
#pragma unroll
    for (int slot = 0; slot < Scalars; ++slot) {
      take_if(slot < live, Add, squares, (terms[slot] - own) * (terms[slot] - own));
      take_if(slot < live, Add, excess, (terms[slot] - own) * T(0x1p-16));
    }
    group.reduce_each(Total<Add, T>{squares}, Total<Add, T>{excess});
    publish(word, squares), publish(word + 1, own), publish(word + 2, excess);
  }

  template <class T> FK_INLINE T collect_squares(u32 loop, u32 word, T centre, u64 length) const {
    return collect<T>(Add, loop, word, [&](u32 part) {
      const T squares = read<T>(word, part), shift = read<T>(word + 1, part) - centre, excess = read<T>(word + 2, part);
      const T count = T(scalars_in(part, length)), moved = squares + shift * (excess * T(0x1p17) + shift * count);
      if (abs(moved) <= largest<T>()) return max(moved, T(0));
      // It is infinite, or NaN if a term less the centre is.
      return excess - centre != excess - centre ? excess - centre : squares + shift * shift * count;
    });
  }
};

}  // namespace fk
