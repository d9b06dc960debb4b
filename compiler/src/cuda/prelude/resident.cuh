// Runs the body `K` on rows that stay in the registers of a group's threads, or of several groups' (`split.cuh`).

namespace fk {

// The scalars of a row that one thread holds. Slot `step * Lanes + lane` is one of them.
//
// A warp takes a run of the row. Each thread's lanes are adjacent, so as to move as a vector, or, if the row's length
// is no multiple of a vector, `lane_span` apart, so that adjacent threads access adjacent scalars.
template <int Lanes, int Steps> struct RowSlots {
  static constexpr int count = Lanes * Steps;
  static constexpr u32 lanes_log2 = (Lanes > 1) + (Lanes > 2) + (Lanes > 4) + (Lanes > 8);
  // The index of the first slot, in the row and in the block's part of it.
  u64 start;
  u32 first;
  // The distances between lanes and between steps.
  u32 span, stride;
  // Lanes lie in runs of `run`, which start `1 << gap_log2` apart.
  u32 run, gap_log2;

  template <class Call> FK_INLINE RowSlots(const Call& call, u64 part_start) : span(call.lane_span), run(span == 1 ? Lanes : 1) {
    const u32 warp_log2 = min(u32(call.width_log2), 5u);
    first = threadIdx.x / 32 * (32 * count) + threadIdx.x % 32 * run;
    start = pinned(part_start + first), stride = Lanes << warp_log2, gap_log2 = warp_log2 + (span == 1 ? lanes_log2 : 0);
  }

  FK_INLINE u64 index(int step, int lane) const { return start + (step * stride + lane * span); }

  // The slots that are among the first `length` scalars of the part. It may be more than there are.
  FK_INLINE u32 live(u32 length) const {
    const u32 left = length - min(length, first), runs = left >> gap_log2;
    return runs * run + min(left - (runs << gap_log2), run);
  }

  // Calls `visit` with each slot and its address in `row`.
  template <class O, class Visit> FK_INLINE void each_address(const O& row, Visit visit) const {
    u64 at = row.along(0, start).address;
    const u64 to_lane = row.strides[0] * span, to_step = row.strides[0] * stride - (Lanes - 1) * to_lane;
#pragma unroll
    for (int slot = 0; slot < count; ++slot, at += slot % Lanes == 0 ? to_step : to_lane) visit(slot, at = pinned(at));
  }

  // The address of a step's vector in a `Packed` row.
  template <class O> FK_INLINE u64 vector_address(const O& row, int step) const {
    const u64 at = row.address + start * sizeof(typename O::Mem);
    return pinned(step == 0 ? at : advance(at, stride, step * sizeof(typename O::Mem)));
  }
};

// An operand, and this thread's slots of its row. An output with `Reduces` accumulates all the rows of a task there.
template <class O, int Lanes, int Steps> struct Resident : O {
  using Reg = typename O::Reg;
  using Mem = typename O::Mem;
  static constexpr int count = Lanes * Steps;
  // An input stays as memory has it until it is `widened`, which halves the registers of a narrow one.
  Vector<Mem, Lanes> vectors[Steps];
  Reg values[count];
  u32 own_flags;
  // The distance to the task's next row, or zero.
  i64 ahead;
  // `ends` says whether this row is the last of its total.
  bool widened, ends;

  template <class Call> FK_INLINE Resident& for_row(const Call& call, const Position<Call>& position, bool is_first, bool is_last) {
    own_flags = O(call, position).flags;
    O::operator=(of_row<O>(call, position, 0, is_first));
    ahead = is_last || call.reduction_axes != 1 ? 0 : i64(i32(call.term_step)) * call.axes[Call::Extents::n_axes - 1].strides[set_of(call, O::column)];
    const bool reduces = O::can_reduce && own_flags & Reduces;
    widened = O::role != In, ends = is_last || !reduces;
    // Where it is not a total, this keeps a slot that is set only in a branch from holding a register from row to row.
    if (is_first || !reduces) {
      if (O::can_reduce && O::rank != 0) keep_branch();
#pragma unroll
      for (int slot = 0; slot < count; ++slot) values[slot] = O::can_reduce ? identity<Reg>(this->reducer) : Reg(0);
    }
    return *this;
  }

  FK_INLINE bool has_vectors() const { return vectors[0].usable && this->flags & Packed; }

  FK_INLINE void fetch(const RowSlots<Lanes, Steps>& slots, u32 live) {
#pragma unroll
    for (int step = 0; step < Steps; ++step) vectors[step].clear();
    if (has_vectors()) {
#pragma unroll
      for (int step = 0; step < Steps; ++step) {
        const u64 at = slots.vector_address(*this, step);
        if (step * Lanes < live) vectors[step].template load<O::read_only>(at);
        // Few such blocks fit a multiprocessor, and their registers have no room for a second row.
        if ((ahead != 0) & (step * Lanes < live)) asm volatile("prefetch.global.L2 [%0];" ::"l"(at + ahead));
      }
    } else if (this->flags & Present) {
      live = pinned(live);
      slots.each_address(*this, [&](int slot, u64 at) { vectors[slot / Lanes].template insert<O::read_only>(slot % Lanes, at, slot < live); });
    }
  }

  // Converts what `fetch` has loaded. It comes after all fetches, since it waits for the loads.
  template <bool MayBeRepeated> FK_INLINE void widen() {
    widened = true;
#pragma unroll
    for (int slot = 0; slot < count; ++slot) {
      values[slot] = vectors[slot / Lanes].template get<Reg>(slot % Lanes);
      if constexpr (is_half<Mem>) values[slot] = pinned(values[slot]);
    }
    if constexpr (MayBeRepeated && is_half<Mem>) {
      if (!(this->flags & Repeated)) return;
      keep_branch();
      const f32 value = fk::load<f32, f32, true>(this->address);
#pragma unroll
      for (int slot = 0; slot < count; ++slot) values[slot] = value;
    }
  }

  FK_INLINE Reg get(int slot) const { return widened ? values[slot] : vectors[slot / Lanes].template get<Reg>(slot % Lanes); }

  // The body sets each slot of an output that can be reduced exactly once.
  FK_INLINE void set(int slot, Reg value) { values[slot] = O::can_reduce ? combine(this->reducer, values[slot], value) : value; }

  FK_INLINE void flush(const RowSlots<Lanes, Steps>& slots, u32 live) {
    if (!ends || own_flags & Surveys || !(own_flags & Present)) return;
    if (O::can_reduce && (own_flags & Accumulates || this->size() != sizeof(Mem))) {
      // One copy of these longer stores serves every step.
#pragma unroll 1
      for (int step = 0; step < Steps && step * Lanes < live; ++step) {
        Fragment<O, Lanes, true> part(this->along(0, slots.index(step, 0)));
        part.operand.step = this->strides[0] * slots.span, part.operand.flags = own_flags;
#pragma unroll
        for (int lane = 0; lane < Lanes; ++lane) part.values[lane] = values[lane];
        rotate_left<Lanes>(values);
        part.store(low_bits(min(live - step * Lanes, u32(Lanes))));
      }
    } else if (has_vectors()) {
#pragma unroll
      for (int step = 0; step < Steps; ++step) {
        vectors[step].set(values + step * Lanes);
        const u64 at = slots.vector_address(*this, step);
        if (step * Lanes < live) vectors[step].template store<false>(at);
      }
    } else {
      live = pinned(live);
      slots.each_address(*this, [&](int slot, u64 at) { store_if<Mem>(slot < live, at, values[slot]); });
    }
  }
};

template <class K, class Call, class... R> FK_INLINE void resident_task(const Call& call, const typename K::Threads& group, R... rows) {
  using Parts = typename K::Parts;
  constexpr bool reduces = (R::can_reduce || ...);
  RowSlots<K::lanes, K::batch> slots(call, u64(Parts::part()) * Parts::part_scalars);
  u64 row = group.number();
  const auto origin = Position<Call>::of_task(call, row);
  u64 term = origin[FirstTerm];
  bool is_first = true, is_last;
#pragma unroll 1
  do {
    // Hides that the slots stay the same. nvcc would otherwise keep every scalar's offset in a register.
    if (reduces) slots.start = pinned(slots.start), slots.span = pinned(slots.span);
    const auto position = reduces ? origin.of_term(call, term) : origin;
    is_last = !reduces || (term += call.term_step) >= call.terms;
    const u64 index = position[RowMajorIndex];
    const u32 code = K::body(call, group, Parts{call, row}, slots, index, rows.for_row(call, position, is_first, is_last)...);
    if (code != 0 && group.rank == 0) report(call, index, code);
    is_first = false, row += call.tasks;
  } while (!is_last);
}

template <class K, class Call, class... O> FK_INLINE void resident_tasks(const Call& call, List<O...>) {
  const typename K::Threads group;
  if (group.number() < call.tasks) resident_task<K>(call, group, Resident<O, K::lanes, K::batch>()...);
}

template <class K, class Call> FK_INLINE void run_resident(const Call& call) { resident_tasks<K>(call, typename K::Operands()); }

}  // namespace fk
