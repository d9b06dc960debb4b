// Adds whole rows of floats to a shared output, as a segmented sum.
//
// The body lists its *visits*: one for each row of terms, in a slot that follows from the row-major order. A visit has a *key*,
// with its destination above its slot, and some captured words from which its terms can be computed. Once the keys are sorted,
// each destination is a *segment* of the list. A group of threads sums that in registers, and writes the row once.
//
// A long segment is a tree. Each run of `FanIn` visits after the first leaves a partial sum, so does each run of `FanIn` of
// those, and so on, with a launch for each level. The last launch adds the first run of every level to the output.

namespace fk {

// The bits below a key's destination.
template <class O> FK_INLINE u32 slot_bits(const O& output) { return 32 - leading_zeros(u32(output.words[VisitSlots])); }

// `row` is the destination. The low bits of its address are enough to tell it from the others.
template <int Captured, class O, class... Word> FK_INLINE void list_visit(const O& row, u64 slot, Word... words) {
  if (row.words[VisitSlots] == 0 || row.flags & Surveys) return;
  const u64 destination = row.address >> u32(row.words[RowShift]), captured[Captured] = {row.address, words...};
  store<u64>(row.words[VisitKeys] + 8 * slot, (destination << slot_bits(row) | slot) & empty_slot >> 1);
  Vector<u64, Captured> packed;
  packed.set(captured);
  packed.template store<false>(row.words[Captures] + 8 * Captured * slot);
}

// The sorted keys, seen from one of them.
struct Segment {
  u64 keys, own;
  u32 slots, slot_mask;

  FK_INLINE u64 key_at(u32 position) const { return position < slots ? load<u64, u64, true>(keys + 8ull * position) : empty_slot; }
  FK_INLINE bool has_key(u64 key) const { return (key ^ own) <= slot_mask; }
  FK_INLINE bool has(u32 position) const { return has_key(key_at(position)); }

  // The first position of the segment, which includes `position`.
  FK_INLINE u32 head(u32 position) const {
#pragma unroll 1
    for (u32 step = slot_mask / 2 + 1; step != 0; step /= 2) position -= has(position - step) ? step : 0;
    return position;
  }

  // Moves `position`, a multiple of `length`, to where a run of that length starts, if one does before the next multiple.
  FK_INLINE bool find_run(u32& position, u32 length) {
    const u64 before = key_at(position - (length + 1) / 2);
    if ((own = key_at(position)) == empty_slot) return false;
    if (length == 1) return !has_key(before);
    if (!has_key(before) && !has(position + length / 2)) return false;
    const u32 first = head(position);
    position += (first - position) & (length - 1);
    return position != first && has(position);
  }
};

// The columns that one thread sums. Its lanes are adjacent, so as to move as vectors, or else `span` apart.
template <int Lanes, int Steps> struct Columns {
  u64 first;
  u32 left, span, stride;

  template <class Call> FK_INLINE Columns(const Call& call, u64 columns, u32 part, u32 rank) : span(call.lane_span), stride(Lanes << call.width_log2) {
    first = u64(part) * (Steps * stride) + (span == 1 ? rank * Lanes : rank);
    left = min(columns - min(columns, first), u64(Steps * stride));
  }

  FK_INLINE u32 offset(int slot) const { return slot / Lanes * stride + slot % Lanes * span; }
  FK_INLINE u64 index(int slot) const { return first + offset(slot); }
  FK_INLINE bool has(int slot) const { return offset(slot) < left; }

  // Calls `visit` with each slot and its address in `row`, or with only each step's first if they are `Vectors`.
  template <bool Vectors, class O, class Visit> FK_INLINE void each_address(const O& row, Visit visit) const {
    const u64 size = Vectors ? sizeof(typename O::Mem) : row.strides[O::rank - 1];
    const u64 to_lane = size * span, to_step = size * stride - (Vectors ? 0 : Lanes - 1) * to_lane;
    u64 at = row.address + first * size;
    // Hides that the tests stay the same from row to row, or nvcc would keep each in a register.
    const u32 own_left = Vectors ? left : pinned(left);
#pragma unroll
    for (int slot = 0; slot < Lanes * Steps; slot += Vectors ? Lanes : 1, at += slot % Lanes == 0 ? to_step : to_lane) {
      visit(slot, at = pinned(at), offset(slot) < own_left);
    }
  }
};

// A thread's columns of one row, as memory has them.
template <class O, int Lanes, int Steps> struct Strip {
  using Mem = typename O::Mem;
  Vector<Mem, Lanes> vectors[Steps];

  static FK_INLINE bool has_vectors(const O& row) { return Vector<Mem, Lanes>::usable && row.flags & Packed; }

  FK_INLINE Strip(const O& row, const Columns<Lanes, Steps>& columns) {
#pragma unroll
    for (int step = 0; step < Steps; ++step) vectors[step].clear();
    if (has_vectors(row)) {
      columns.template each_address<true>(row, [&](int slot, u64 at, bool exists) {
        if (exists) vectors[slot / Lanes].template load<O::read_only>(at);
      });
    } else {
      columns.template each_address<false>(row, [&](int slot, u64 at, bool exists) {
        vectors[slot / Lanes].template insert<O::read_only>(slot % Lanes, at, exists);
      });
    }
  }

  FK_INLINE typename O::Reg get(int slot) const { return vectors[slot / Lanes].template get<typename O::Reg>(slot % Lanes); }

  static FK_INLINE void read(const O& row, const Columns<Lanes, Steps>& columns, typename O::Reg* values) {
    const Strip strip(row, columns);
#pragma unroll
    for (int slot = 0; slot < Lanes * Steps; ++slot) values[slot] = strip.get(slot);
  }

  static FK_INLINE void write(const O& row, const Columns<Lanes, Steps>& columns, const typename O::Reg* values) {
    if (has_vectors(row)) {
      columns.template each_address<true>(row, [&](int slot, u64 at, bool exists) {
        Vector<Mem, Lanes> vector;
        vector.set(values + slot);
        if (exists) vector.template store<false>(at);
      });
    } else {
      columns.template each_address<false>(row, [&](int slot, u64 at, bool exists) { store_if<Mem>(exists, at, values[slot]); });
    }
  }
};

// One thread's share of the partial sums at `call.exchange`. There is room for one in each `FanIn` positions of the list.
template <class Reg, int Count> struct PartialSums {
  static constexpr int lanes = Count * sizeof(Reg) < 16 ? Count : 16 / sizeof(Reg);
  u64 address, row_bytes;
  u32 stride;

  template <class Call> FK_INLINE PartialSums(const Call& call, u32 part, u32 rank) : stride(lanes * sizeof(Reg) << call.width_log2) {
    const u64 part_bytes = Count / lanes * stride;
    address = call.exchange + part * part_bytes + rank * lanes * sizeof(Reg), row_bytes = gridDim.y * gridDim.z * part_bytes;
  }

  FK_INLINE void add_to(Reg* totals, u32 position) const {
    Vector<Reg, lanes> vectors[Count / lanes];
#pragma unroll
    for (int n = 0; n < Count / lanes; ++n) vectors[n].template load<false>(address + position / FanIn * row_bytes + n * stride);
#pragma unroll
    for (int n = 0; n < Count; ++n) totals[n] += vectors[n / lanes].template get<Reg>(n % lanes);
  }

  FK_INLINE void set(u32 position, const Reg* totals) const {
#pragma unroll
    for (int n = 0; n < Count / lanes; ++n) {
      Vector<Reg, lanes> vector;
      vector.set(totals + n * lanes);
      vector.template store<false>(address + position / FanIn * row_bytes + n * stride);
    }
  }
};

// A task sums one run of `call.term_step` visits or, if that is 1, a whole segment. The grid's layers divide the columns.
template <class O, int Captured, int Lanes, int Steps, class Call, class AddTerms> FK_INLINE void sum_segment(const Call& call, AddTerms add_terms) {
  using Reg = typename O::Reg;
  O row(call, u64(0));
  const Group<true> group(call.width_log2);
  const u32 length = call.term_step, part = blockIdx.z * gridDim.y + blockIdx.y;
  const u32 task = blockIdx.x * (blockDim.x >> group.width_log2) + (threadIdx.x >> group.width_log2);
  const Columns<Lanes, Steps> columns(call, row.words[RowColumns], part, group.rank);
  Segment segment = {row.words[VisitKeys], 0, u32(row.words[VisitSlots]), low_bits(slot_bits(row))};
  u32 start = task * length;
  if (task >= u32(call.tasks) || columns.left == 0 || !segment.find_run(start, length)) return;

  Reg totals[Lanes * Steps];
#pragma unroll
  for (int slot = 0; slot < Lanes * Steps; ++slot) totals[slot] = length == 1 ? Reg(0) : identity<Reg>(Add);
  Vector<u64, Captured> next;
  const auto fetch = [&](u64 key) { next.template load<true>(row.words[Captures] + u64(u32(key) & segment.slot_mask) * (8 * Captured)); };
  u32 offset = 0;
  if (length <= FanIn) {
    fetch(length == 1 ? segment.own : segment.key_at(start));
    row.address = next.template get<u64>(0);
    if (length == 1 && row.flags & Accumulates) Strip<O, Lanes, Steps>::read(row, columns, totals);
    bool goes_on;
#pragma unroll 1
    do {
      u64 captured[Captured];
#pragma unroll
      for (int word = 0; word < Captured; ++word) captured[word] = next.template get<u64>(word);
      const u64 key = segment.key_at(start + ++offset);
      if ((goes_on = offset < FanIn && segment.has_key(key))) fetch(key);
      add_terms(captured, columns, totals);
    } while (goes_on);
  }

  const PartialSums<Reg, Lanes * Steps> partials(call, part, group.rank);
  if (offset % FanIn == 0) {
    bool goes_on = segment.has(start + offset);
#pragma unroll 1
    for (u32 stride = max(length / FanIn, u32(FanIn)); goes_on && offset != length;) {
      const u32 position = start + offset;
      if ((offset += stride) == stride * FanIn) stride = offset;
      const u64 key = segment.key_at(start + offset);
      partials.add_to(totals, position);
      goes_on = segment.has_key(key);
    }
  }
  if (length != 1) return partials.set(start, totals);
  Strip<O, Lanes, Steps>::write(row, columns, totals);
}

template <class K, class Call> FK_INLINE void run_segments(const Call& call) { K::sum(call); }

}  // namespace fk
