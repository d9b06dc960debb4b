// Runs the body `K` on rows that are short enough to stay in the registers of a group's threads.

namespace fk {

// The index in a row of this thread's first lane, in one of the steps of a vector loop.
template <int Lanes, class Threads> FK_INLINE u32 first_of_step(const Threads& group, int step) { return (step * group.width + group.rank) * Lanes; }

// An operand, and the part of its row that this thread holds. Slot `step * Lanes + lane` is one scalar.
// An output with `Reduces` accumulates all the rows of a task there.
template <class O, int Lanes> struct Resident : O {
  using Reg = typename O::Reg;
  static constexpr int steps = ResidentScalars / Lanes;
  // An input stays as memory has it, which halves the registers of a narrow one.
  Vector<typename O::Mem, Lanes> vectors[steps];
  Reg values[ResidentScalars];
  u32 own_flags;
  bool ends_total;

  template <class Call> FK_INLINE Resident& for_row(const Call& call, const Position<Call>& position, bool is_first, bool is_last) {
    own_flags = O(call, position).flags;
    O::operator=(of_row<O>(call, position, 0, is_first));
    const bool reduces = O::can_reduce && own_flags & Reduces;
    ends_total = is_last || !reduces;
    if (O::can_reduce && (is_first || !reduces)) {
#pragma unroll
      for (int slot = 0; slot < ResidentScalars; ++slot) values[slot] = identity<Reg>(this->reducer);
    }
    return *this;
  }

  template <class Threads> FK_INLINE void fetch(const Threads& group, u32 length) {
    if (vectors[0].usable && this->flags & Packed && length % Lanes == 0) {
#pragma unroll
      for (int step = 0; step < steps; ++step) {
        const u32 first = first_of_step<Lanes>(group, step);
        vectors[step].clear();
        if (first < length) vectors[step].template load<O::read_only>(advance(this->address, first, sizeof(typename O::Mem)));
      }
    } else {
      if (!(this->flags & Present)) length = 0;
#pragma unroll
      for (int step = 0; step < steps; ++step) {
        const u32 first = first_of_step<Lanes>(group, step);
        vectors[step].template gather<O::read_only>(this->along(0, first).address, this->strides[0], length - first);
      }
    }
#pragma unroll
    for (int slot = 0; slot < ResidentScalars && O::role == InOut; ++slot) values[slot] = vectors[slot / Lanes].template get<Reg>(slot % Lanes);
  }

  FK_INLINE Reg get(int slot) const { return O::role == In ? vectors[slot / Lanes].template get<Reg>(slot % Lanes) : values[slot]; }

  // The body sets each slot of an output that can be reduced exactly once.
  FK_INLINE void set(int slot, Reg value) { values[slot] = O::can_reduce ? combine(this->reducer, values[slot], value) : value; }

  template <class Threads> FK_INLINE void flush(const Threads& group, u32 length) const {
    if (!ends_total) return;
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      const u32 first = first_of_step<Lanes>(group, step);
      if (first >= length) return;
      Fragment<O, Lanes, true> fragment(this->along(0, first));
      fragment.operand.step = this->strides[0];
      fragment.operand.flags = own_flags;
#pragma unroll
      for (int lane = 0; lane < Lanes; ++lane) fragment.values[lane] = values[step * Lanes + lane];
      fragment.store((1u << min(length - first, u32(Lanes))) - 1);
    }
  }
};

template <class K, class Call, class... R> FK_INLINE void resident_task(const Call& call, typename K::Threads group, R... rows) {
  constexpr bool reduces = (R::can_reduce || ...);
  const auto origin = Position<Call>::of_task(call, group.number());
  u64 term = origin[FirstTerm];
  bool is_first = true, is_last;
#pragma unroll 1
  do {
    // Hides that the rank stays the same. nvcc would otherwise keep every scalar's offset in a register.
    if (reduces) asm volatile("" : "+r"(group.rank));
    const auto position = reduces ? origin.of_term(call, term) : origin;
    is_last = !reduces || (term += call.term_step) >= call.terms;
    const u32 code = K::body(call, group, position[RowMajorIndex], rows.for_row(call, position, is_first, is_last)...);
    if (code != 0 && group.rank == 0) report(call, position[RowMajorIndex], code);
    is_first = false;
  } while (!is_last);
}

template <class K, class Call, class... O> FK_INLINE void resident_tasks(const Call& call, List<O...>) {
  const typename K::Threads group(call.width_log2);
  if (group.number() < call.tasks) resident_task<K>(call, group, Resident<O, K::lanes>()...);
}

template <class K, class Call> FK_INLINE void run_resident(const Call& call) { resident_tasks<K>(call, typename K::Operands()); }

}  // namespace fk
