// Runs the body `K` on each row. Every thread of a group runs all of it, except that they divide
// the iterations of its vector loops among them.

namespace fk {

// Registers for `Lanes` adjacent scalars of a row, which may be absent if it is `Optional`.
template <class O, int Lanes, bool Optional> struct RowFragment : Fragment<O, Lanes, true> {
  u32 stored = 0;

  // It starts at index `first` of the last core axis.
  FK_INLINE RowFragment(const O& row, u64 first) : Fragment<O, Lanes, true>(row.along(O::rank - 1, first)) {
    this->operand.step = row.strides[O::rank - 1];
  }

  FK_INLINE void load() {
    const O& row = this->operand;
    if ((O::role == Scratch && O::rank == 1 && this->has_vectors) || this->is_vector(this->all)) this->vector.template load<O::read_only>(row.address);
    else if (!Optional || row.flags & Present) this->vector.template gather<O::read_only>(row.address, row.step);
  }

  FK_INLINE typename O::Reg get(int lane) const {
    return stored >> lane & 1 ? this->values[lane] : this->vector.template get<typename O::Reg>(lane);
  }

  FK_INLINE void set(int lane, typename O::Reg value) {
    this->values[lane] = value;
    stored |= 1u << lane;
  }

  FK_INLINE void flush() { this->store(stored); }
};

// One of `1 << log2` groups that divide a loop's iterations among them.
struct Share {
  u32 number, log2;

  // This group's share of an outer loop. The groups that `count` leaves over divide the `inner` loop.
  FK_INLINE Share outer(u64 count) const {
    const u32 needed = min(log2, count <= 1 ? 0 : 64 - leading_zeros(count - 1));
    return {number >> (log2 - needed), needed};
  }

  FK_INLINE Share inner(u64 count) const {
    const u32 rest = log2 - outer(count).log2;
    return {number & ((1u << rest) - 1), rest};
  }
};

// A large row is *split* among many groups, and takes a launch, or *phase*, for each of its `Loops` outermost
// parallel loops. A group runs the body up to that loop, with the earlier loops' results from memory.
// `exchange` has each loop's failure, and then every group's part of each reduction.
template <int Loops> struct Parts {
  Share share;
  u32 phase;
  u64 exchange;

  FK_INLINE bool is_split() const { return phase != AllPhases; }
  FK_INLINE bool ends_before(u32 loop) const { return phase < loop; }
  FK_INLINE bool runs(u32 loop) const { return phase == loop || !is_split(); }
  // Whether this launch makes the stores outside those loops.
  FK_INLINE bool is_last() const { return phase >= LastPhase; }

  FK_INLINE void fail(u32 loop, u64 failure) const { keep_least(exchange + 8 * loop, failure); }
  FK_INLINE u64 failure(u32 loop) const { return load<u64, u64, false>(exchange + 8 * loop); }

  FK_INLINE u64 place(u32 reduction, u32 part) const { return exchange + 8 * (Loops + (reduction << share.log2) + part); }

  template <class T> FK_INLINE void publish(u32 reduction, T total) const { store<T>(place(reduction, share.number), total); }

  // This thread's share of what the groups published.
  template <class T, class Threads> FK_INLINE T collect(const Threads& group, Reducer how, u32 reduction) const {
    T total = identity<T>(how);
#pragma unroll 1
    for (u32 part = group.rank; part >> share.log2 == 0; part += group.width) total = combine(how, total, load<T, T, false>(place(reduction, part)));
    return total;
  }
};

// An operand of one row, with scratch row number `scratch`. An output with `Reduces` accumulates
// all the rows of a task in memory.
template <class O, class Call> FK_INLINE O of_row(const Call& call, const Position<Call>& position, u64 scratch, bool is_first) {
  O operand(call, position);
  if (O::role == Scratch || ((O::role == Out || O::role == Reduced) && operand.flags & Replaces)) operand.address += scratch * operand.step * 16;
  if (O::can_reduce && operand.flags & Reduces && !is_first) operand.flags |= Accumulates;
  return operand;
}

// Copies the core axes from `Axis` on. The group's threads divide the last of them.
template <int Axis, class Threads, class From, class To, class... Inner>
FK_INLINE void copy_row(const Threads& group, const From& from, const To& to, u64 length, Inner... inner) {
  constexpr bool is_last = sizeof...(Inner) == 0;
#pragma unroll 1
  for (u64 i = is_last ? group.rank : 0; i < length; i += is_last ? group.width : 1) {
    if constexpr (is_last) {
#pragma unroll
      for (int n = 0; n < To::components; ++n) {
        store<typename To::Mem>(to.along(Axis, i).address_of(0, n), load<typename To::Reg, typename To::Mem, false>(from.along(Axis, i).address_of(0, n)));
      }
    } else {
      copy_row<Axis + 1>(group, from.along(Axis, i), to.along(Axis, i), inner...);
    }
  }
}

// Ends an `update`. The output went to a scratch row, as the body may read any part of the input.
template <class Threads, class Output, class Input, class... Lengths>
FK_INLINE void replace(const Threads& group, const Output& output, const Input& input, Lengths... lengths) {
  if ((output.flags & (Replaces | Surveys)) != Replaces) return;
  group.sync();
  copy_row<0>(group, output, input, lengths...);
  group.sync();
}

template <class K, class Call, class... O> FK_INLINE void row_tasks(const Call& call, List<O...>) {
  constexpr bool reduces = (O::can_reduce || ...);
  const typename K::Threads group(K::Threads::may_fill_block ? call.width_log2 : 0);
  const u32 phase = K::phases == 0 ? AllPhases : call.phase, parts_log2 = K::phases == 0 ? 0 : call.parts_log2;
  const u32 groups_log2 = phase == LastPhase ? 0 : parts_log2;
#pragma unroll 1
  for (u64 number = group.number(); number >> groups_log2 < call.tasks; number += group.count()) {
    const u64 task = number >> groups_log2;
    const Share share = {u32(number) & ((1u << groups_log2) - 1), parts_log2};
    const Parts<K::phases> parts = {share, phase, call.exchange + 8 * task * (K::phases + (K::reductions << parts_log2))};
    const auto origin = Position<Call>::of_task(call, task);
    u64 term = origin[FirstTerm];
#pragma unroll 1
    do {
      const auto position = reduces ? origin.of_term(call, term) : origin;
      const u64 index = position[RowMajorIndex], scratch = parts.is_split() ? task : group.number();
      const u32 code = K::body(call, group, parts, index, of_row<O>(call, position, scratch, term == origin[FirstTerm])...);
      if (code != 0 && group.rank == 0) report(call, index, code);
      // The next row uses the same scratch rows and partial results.
      if (reduces || ((O::role == Scratch) || ...)) group.sync();
    } while (reduces && (term += call.term_step) < call.terms);
  }
}

template <class K, class Call> FK_INLINE void run_rows(const Call& call) { row_tasks<K>(call, typename K::Operands()); }

}  // namespace fk
