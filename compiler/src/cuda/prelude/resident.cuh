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
  // Whether `values` has the total of earlier rows, and whether this row ends the total.
  bool continues, ends;

  template <class Call> FK_INLINE Resident& for_row(const Call& call, const Position<Call>& position, bool is_first, bool is_last) {
    own_flags = O(call, position).flags;
    O::operator=(of_row<O>(call, position, 0, is_first));
    const bool reduces = O::can_reduce && own_flags & Reduces;
    continues = reduces && !is_first, ends = is_last || !reduces;
    // Otherwise a slot that is set only in a branch would hold a register from one row to the next.
#pragma unroll
    for (int slot = 0; slot < ResidentScalars && !O::can_reduce; ++slot) values[slot] = Reg(0);
    return *this;
  }

  FK_INLINE bool has_vectors(u32 length) const { return vectors[0].usable && this->flags & Packed && length % Lanes == 0; }

  FK_INLINE u64 vector_at(u32 first) const { return this->address + first * u32(sizeof(typename O::Mem)); }

  template <class Threads> FK_INLINE void fetch(const Threads& group, u32 length) {
    if (has_vectors(length)) {
#pragma unroll
      for (int step = 0; step < steps; ++step) {
        const u32 first = first_of_step<Lanes>(group, step);
        vectors[step].clear();
        if (first < length) vectors[step].template load<O::read_only>(vector_at(first));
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
  FK_INLINE void set(int slot, Reg value) { values[slot] = continues ? combine(this->reducer, values[slot], value) : value; }

  // The first `Lanes` slots, which belong at index `first`. Of the outputs that `flush` leaves to this, only sums may be vectors.
  FK_INLINE Fragment<O, Lanes, O::can_reduce> fragment(u32 first) const {
    Fragment<O, Lanes, O::can_reduce> part(this->along(0, first));
    part.operand.step = this->strides[0], part.operand.flags = own_flags;
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) part.values[lane] = values[lane];
    return part;
  }

  template <class Threads> FK_INLINE void flush(const Threads& group, u32 length) {
    if (!ends || own_flags & Surveys || !(own_flags & Present)) return;
    const bool is_plain = !(O::can_reduce && own_flags & Accumulates) && this->size() == sizeof(typename O::Mem);
    if (has_vectors(length) && is_plain) {
#pragma unroll
      for (int step = 0; step < steps; ++step) {
        const u32 first = first_of_step<Lanes>(group, step);
        vectors[step].set(values + step * Lanes);
        if (first < length) vectors[step].template store<false>(vector_at(first));
      }
      return;
    }
    // One copy of the other stores serves every step. Registers cannot be indexed, so the slots move down.
#pragma unroll 1
    for (u32 first = group.rank * Lanes; first < length; first += group.width * Lanes) {
      fragment(first).store((1u << min(length - first, u32(Lanes))) - 1);
#pragma unroll
      for (int slot = Lanes; slot < ResidentScalars; ++slot) values[slot - Lanes] = values[slot];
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
