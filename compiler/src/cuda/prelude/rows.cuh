// Runs the body `K` on each row. Every thread of a group runs all of it, except that they divide
// the iterations of its vector loops among them.

namespace fk {

// Registers for `Lanes` adjacent scalars of a row that is `Packed`, or else `Optional` and absent.
template <class O, int Lanes, bool Optional> struct RowFragment : Fragment<O, Lanes, true> {
  static constexpr u32 all = (1u << Lanes) - 1;
  u32 stored = 0;

  static FK_INLINE bool serves(const O& row) {
    return Vector<typename O::Mem, Lanes>::usable && (row.flags & Packed || (Optional && !(row.flags & Present)));
  }

  // It starts at index `first` of the last core axis.
  FK_INLINE RowFragment(const O& row, u64 first) : Fragment<O, Lanes, true>(row) {
    this->operand.step = row.strides[O::rank - 1];
    this->operand.address += first * (O::type_varies ? this->operand.step : sizeof(typename O::Mem));
  }

  FK_INLINE void load() {
    if (!Optional || this->operand.flags & Present) this->vector.template load<O::read_only>(this->operand.address);
  }

  FK_INLINE typename O::Reg get(int lane) const {
    return stored >> lane & 1 ? this->values[lane] : this->vector.template get<typename O::Reg>(lane);
  }

  FK_INLINE void set(int lane, typename O::Reg value) {
    this->values[lane] = value;
    stored |= 1u << lane;
  }

  FK_INLINE void flush() { stored == all ? this->store_vector() : this->store(stored); }
};

// An operand of one row. An output with `Reduces` accumulates all the rows of a task in memory.
template <class O, class Call, class Threads>
FK_INLINE O of_row(const Call& call, const Threads& group, const Position<Call>& position, bool is_first) {
  O operand(call, position);
  if (O::role == Scratch || ((O::role == Out || O::role == Reduced) && operand.flags & Replaces)) operand.address += group.number() * operand.step;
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
  if (!(output.flags & Replaces)) return;
  group.sync();
  copy_row<0>(group, output, input, lengths...);
  group.sync();
}

template <class K, class Call, class... O> FK_INLINE void row_tasks(const Call& call, List<O...>) {
  constexpr bool reduces = (O::can_reduce || ...);
  const typename K::Threads group(K::Threads::may_fill_block ? call.width_log2 : 0);
#pragma unroll 1
  for (u64 task = group.number(); task < call.parallel.count; task += group.count()) {
    const auto origin = Position<Call>::of_task(call, task);
    u64 term = origin[FirstTerm];
#pragma unroll 1
    do {
      const auto position = reduces ? origin.of_term(call, term) : origin;
      const u64 index = position[RowMajorIndex];
      const u32 code = K::body(call, group, index, of_row<O>(call, group, position, term == origin[FirstTerm])...);
      if (code != 0 && group.rank == 0) report(call, index, code);
      // The next row uses the same scratch rows and partial results.
      if (reduces || ((O::role == Scratch) || ...)) group.sync();
    } while (reduces && (term += call.term_step) < call.reduction.count);
  }
}

template <class K, class Call> FK_INLINE void run_rows(const Call& call) { row_tasks<K>(call, typename K::Operands()); }

}  // namespace fk
