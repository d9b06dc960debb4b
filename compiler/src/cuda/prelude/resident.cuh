// Runs the body `K` on rows that stay in the registers of a group's threads, or of several groups' (`split.cuh`).

namespace fk {

// `scale_biased` for a power that is at most 1. Only the second step rounds.
FK_INLINE f32 scale_down(f32 x, f32 biased) { return x * from_bits((to_bits(biased) << 23) + (227u << 23)) * 0x1p-100f; }

// `MayRepeat` is an input that may be `Repeated`. `Streamed` is a gradient whose sum over rows is not kept in registers.
enum Keeping { Plain, MayRepeat, Streamed };

// An operand, and this thread's slots of its row. An output with `Reduces` accumulates all the rows of a task there.
//
// A `Packed` row moves as vectors. Where `span` is a warp, a narrow one moves as scalars at constant offsets instead.
// A wider row is bound by memory without that code.
template <class O, int Lanes, int Steps, Keeping Kept> struct Resident : O {
  using Reg = typename O::Reg;
  using Mem = typename O::Mem;
  using Slots = RowSlots<Lanes, Steps>;
  using Whole = Vector<Mem, Lanes>;
  static constexpr int count = Lanes * Steps, size = sizeof(Mem);
  static constexpr bool has_totals = O::can_reduce && O::rank != 0 && Kept != Streamed, may_repeat = Kept == MayRepeat && is_half<Mem>;
  // An input stays as memory has it until it is `widened`, which halves the registers of a narrow one.
  Whole vectors[Steps];
  Reg values[count];
  // The mask of the slots that the row has.
  u32 live;
  // For a `Repeated` row, the bits of its value. Its vectors are zero.
  u32 repeated;
  // The distance to the task's next row is the product of these, or zero.
  i32 ahead_steps, ahead_stride;
  bool widened, is_first, is_last;

  template <class Call> FK_INLINE Resident& for_row(const Call& call, const Position<Call>& position, bool first, bool last, u32 steps) {
    O::operator=(of_row<O>(call, position, 0, O::rank != 0 || first));
    ahead_steps = steps, ahead_stride = call.axes[Call::Extents::n_axes - 1].strides[position.place(O::column)];
    widened = O::role != In, is_first = first, is_last = last, repeated = 0;
    // Where it is not a total, this keeps a slot that is set only in a branch from holding a register from row to row.
    if (O::rank != 0 && O::role != In && (!has_totals || first | !has(Reduces))) {
      if (has_totals) keep_branch();
#pragma unroll
      for (int slot = 0; slot < count; ++slot) values[slot] = has_totals ? identity<Reg>(this->reducer) : Reg(0);
    }
    return *this;
  }

  FK_INLINE Resident& with(u32 mask) { return live = mask, *this; }
  FK_INLINE bool has(u32 flags) const { return masked(this->flags, flags) != 0; }
  FK_INLINE u64 packed_address(const Slots& slots) const { return this->address + slots.start * size; }

  FK_INLINE void clear() {
#pragma unroll
    for (int step = 0; step < Steps; ++step) vectors[step].clear();
  }

  template <bool Stores> FK_INLINE void move_vectors(const Slots& slots) {
    u64 at = packed_address(slots);
#pragma unroll
    for (int n = 0; n < Steps * Whole::words; n += Whole::width) {
      const int step = n / Whole::words, word = n % Whole::words;
      if (word == 0 && step != 0) at += slots.stride * size;
      if (Stores && word == 0) vectors[step].set(values + step * Lanes);
      if constexpr (Stores) store_words_if<4 * Whole::width>(masked(live, 1u << step * Lanes), at + 4 * word, vectors[step].raw + word);
      else load_words_if<4 * Whole::width, O::read_only>(masked(live, 1u << step * Lanes), at + 4 * word, vectors[step].raw + word);
    }
  }

  template <bool Stores, bool IsPacked> FK_INLINE void move_scalars(const Slots& slots, u32 mask) {
    u64 at = IsPacked ? packed_address(slots) : this->address + slots.start * this->strides[0];
    const u64 to_lane = this->strides[0] * slots.span, to_step = this->strides[0] * slots.stride - (Lanes - 1) * to_lane;
    mask = pinned(mask);
#pragma unroll
    for (int slot = 0; slot < count; ++slot) {
      if (slot != 0) at = IsPacked ? at + 32 * size : pinned(at + (slot % Lanes == 0 ? to_step : to_lane));
      u32* const words = vectors[slot / Lanes].raw + slot % Lanes * size / 4;
      const int shift = slot % Lanes * size % 4 * 8;
      const u64 bits = Stores ? encode<Mem>(values[slot]) : 0;
      u32 scalar[] = {u32(bits), u32(bits >> 32)};
      if constexpr (Stores) store_words_if<size>(masked(mask, 1u << slot), at, scalar);
      else load_words_if<size, O::read_only>(masked(mask, 1u << slot), at, size < 4 ? scalar : words);
      if constexpr (!Stores && size < 4) words[0] = (shift == 0 ? 0 : words[0]) + (scalar[0] << shift);
    }
  }

  FK_INLINE void load_any(const Slots& slots) {
    if (Whole::usable && has(Packed) && slots.span == 1) return move_vectors<false>(slots);
    const bool repeats = may_repeat && has(Repeated);
    if constexpr (may_repeat) load_words_if<4, true>(repeats, this->address, &repeated);
    move_scalars<false, false>(slots, has(Present) && !repeats ? live : 0);
  }

  // Few blocks that sum over rows fit a multiprocessor, and their registers have no room for a second row.
  // Each thread asks for as many adjacent scalars as it has slots. They may start anywhere in a sector.
  FK_INLINE void prefetch(const Slots& slots) const {
    const u64 at = advance(packed_address(slots) + threadIdx.x % 32 * (count - slots.run) * size, ahead_steps, ahead_stride);
#pragma unroll
    for (int offset = 0; offset <= count * size; offset += 32) {
      asm volatile(FK_IF("%1", "prefetch.global.L2 [%0]") ::"l"(at + min(offset, (count - 1) * size)), "r"(ahead_stride));
    }
  }

  FK_INLINE Reg converted(int slot) const {
    const u32 word = vectors[slot / Lanes].raw[slot % Lanes / 2];
    if constexpr (!may_repeat) return vectors[slot / Lanes].template get<Reg>(slot % Lanes);
    else if constexpr (same<Mem, f16>) return from_bits(to_bits(f16_to_f32(word >> slot % Lanes % 2 * 16)) | repeated);
    else return from_bits(slot % Lanes % 2 == 0 ? (word << 16) + repeated : word & 0xffff0000u | repeated);
  }

  // Converts what `fetch` has loaded.
  FK_INLINE void widen() {
    widened = true;
#pragma unroll
    for (int slot = 0; slot < count; ++slot) {
      values[slot] = converted(slot);
      if constexpr (is_half<Mem>) values[slot] = pinned(values[slot]);
    }
  }

  FK_INLINE Reg get(int slot) const { return widened ? values[slot] : converted(slot); }

  // The body sets each slot of an output that can be reduced exactly once.
  FK_INLINE void set(int slot, Reg value) { values[slot] = has_totals ? combine(this->reducer, values[slot], value) : value; }

  // In the threads that do not have the scalar, `get` gives any value and `set` does nothing.
  FK_INLINE Reg get(OneSlot one) const {
    Reg value = values[0];
#pragma unroll
    for (int slot = 1; slot < count; ++slot) value = is_live(one.mask, slot) ? values[slot] : value;
    return value;
  }

  FK_INLINE void set(OneSlot one, Reg value) {
#pragma unroll
    for (int slot = 0; slot < count; ++slot) values[slot] = is_live(one.mask, slot) ? value : values[slot];
  }

  // Stores that combine with memory, or whose type is not `Mem`. They are long, so one copy serves every step.
  FK_INLINE void store_sums(const Slots& slots) const {
    const u32 accumulates = !has_totals && has(Reduces) && !is_first ? Accumulates : 0;
#pragma unroll 1
    for (int step = 0; step < Steps; ++step) {
      Fragment<O, Lanes, true> part(this->along(0, slots.index(step, 0)));
      part.operand.step = this->strides[0] * slots.span, part.operand.flags = (this->flags | accumulates) & (slots.span == 1 ? ~0u : ~u32(Packed));
#pragma unroll
      for (int slot = 0; slot < count; ++slot) part.values[slot % Lanes] = slot < Lanes || slot / Lanes == step ? values[slot] : part.values[slot % Lanes];
      part.store(live >> step * Lanes & low_bits(Lanes));
    }
  }

  FK_INLINE void flush(const Slots& slots) {
    if (has_totals && has(Reduces) & !is_last) return;
    // The flags that decide how it is stored, and those of them that a plain store has.
    constexpr u32 narrow = !O::type_varies ? 0 : same<Mem, f16> ? IsF16 : IsBf16;
    constexpr u32 deciding = Present | Surveys | narrow | (!O::can_reduce ? 0 : has_totals ? Accumulates : Accumulates | Reduces);
    if ((this->flags & deciding) == (Present | narrow)) {
      const bool is_packed = Whole::usable && has(Packed);
      if (!is_packed || (size >= 4 && slots.span != 1)) move_scalars<true, false>(slots, live);
      else if (size >= 4 || slots.span == 1) move_vectors<true>(slots);
      else move_scalars<true, true>(slots, live);
    } else if constexpr (O::can_reduce) {
      store_sums(slots);
    }
  }
};

// Loads the rows. Scalars are packed into words as they arrive, so all the rows' loads must be on one side of a branch.
template <class Slots, class... R> FK_INLINE void fetch(const Slots& slots, R&... rows) {
  (rows.clear(), ...);
  const bool are_packed = (R::Whole::usable && ...) && (rows.flags & ...) & Packed;
  constexpr bool has_narrow = ((R::size < 4) || ...);
  if (!are_packed || (!has_narrow && slots.span != 1)) (rows.load_any(slots), ...);
  else if (!has_narrow || slots.span == 1) (rows.template move_vectors<false>(slots), ...);
  else (rows.template move_scalars<false, true>(slots, rows.live), ...);
  if (are_packed && (rows.ahead_steps, ...) != 0) (rows.prefetch(slots), ...);
}

template <class K, class Call, class... R> FK_INLINE void resident_task(const Call& call, const typename K::Threads& group, R... rows) {
  using Parts = typename K::Parts;
  constexpr bool reduces = (R::can_reduce || ...);
  u64 row = group.number(), term = 0;
  RowSlots<K::lanes, K::batch> slots(call, u64(Parts::part()) * Parts::part_scalars, Parts{call, row}.is_idle());
  u32 live[Call::Extents::n_dims];
#pragma unroll
  for (int dim = 0; dim < Call::Extents::n_dims; ++dim) live[dim] = slots.live(call.dims[dim]);
  // On one reduction axis, each row is `step` from the last. On more, each is found anew.
  const u32 step = reduces && call.reduction_axes == 1 ? call.term_step : 0;
  Position<Call> position;
  bool is_first = true, is_last;
#pragma unroll 1
  do {
    // Hides that the slots stay the same. nvcc would otherwise keep every scalar's offset in a register.
    if (reduces) slots.start = pinned(slots.start), slots.span = pinned(slots.span);
    if (is_first || step == 0) {
      position = Position<Call>::of_task(call, reduces ? pinned(group.number()) : row);
      if (is_first) term = position[FirstTerm];
      if (reduces) position = position.of_term(call, term);
    } else {
      position = position.along(call.axes[Call::Extents::n_axes - 1], step);
    }
    is_last = !reduces || (term += call.term_step) >= call.terms;
    const u64 index = position[RowMajorIndex];
    const u32 code = K::body(call, group, Parts{call, row}, slots, live, index, rows.for_row(call, position, is_first, is_last, is_last ? 0 : step)...);
    if (code != 0 && group.rank == 0) report(call, index, code);
    is_first = false, row += call.tasks;
  } while (!is_last);
}

template <class K, class Call, class... O> FK_INLINE void resident_tasks(const Call& call, List<O...>) {
  const typename K::Threads group;
  if (group.number() < call.tasks) resident_task<K>(call, group, Resident<O, K::lanes, K::batch, K::keeping[O::column]>()...);
}

template <class K, class Call> FK_INLINE void run_resident(const Call& call) { resident_tasks<K>(call, typename K::Operands()); }

}  // namespace fk
