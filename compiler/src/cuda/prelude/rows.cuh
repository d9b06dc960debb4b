// Runs a body on each row. Every thread of a group runs all of it, except that they share out the
// loops whose iterations are independent.

namespace fk {

// Registers for `Lanes` adjacent scalars of a row that is `Packed`, or else `Optional` and absent.
template <class O, int Lanes, bool Optional> struct Stretch : Pack<O, Lanes, true> {
  static constexpr u32 all = (1u << Lanes) - 1;
  u32 stored = 0;

  static FK_INLINE bool serves(const O& row) {
    return Vector<typename O::Mem, Lanes>::usable && (row.flags & Packed || (Optional && !(row.flags & Present)));
  }

  FK_INLINE Stretch(const O& row, u64 i, u64 j) : Pack<O, Lanes, true>(row.from(i, O::varies ? j : 0)) {
    if (!O::varies) this->operand.at += j * sizeof(typename O::Mem);
  }

  FK_INLINE void load() {
    if (!Optional || this->operand.flags & Present) this->vector.template load<O::constant>(this->operand.at);
  }

  FK_INLINE typename O::Reg get(int lane) const {
    return stored >> lane & 1 ? this->values[lane] : this->vector.template get<typename O::Reg>(lane);
  }

  FK_INLINE void set(int lane, typename O::Reg value) {
    this->values[lane] = value;
    stored |= 1u << lane;
  }

  FK_INLINE void flush() { stored == all ? this->store_all() : this->store(stored); }
};

// An operand of one row. An output that is `Folded` collects all the rows of a slot in memory.
template <class O, class Call, class Group>
FK_INLINE O of_row(const Call& call, const Group& group, const Place<Call::operands>& place, bool first) {
  O operand(call, place);
  if (O::role == Scratch || ((O::role == Out || O::role == Reduced) && operand.flags & Replaces)) operand.at += group.number() * operand.step;
  if (O::combines && operand.flags & Folded && !first) operand.flags |= Combines;
  return operand;
}

// The end of an `update`. Until now, the body may have needed any part of the input's row.
template <class Group, class Output, class Input>
FK_INLINE void replace(const Group& group, const Output& output, const Input& input, u64 height, u64 length) {
  if (!(output.flags & Replaces)) return;
  using Mem = typename Input::Mem;
  using Reg = typename Input::Reg;
  group.wait();
#pragma unroll 1
  for (u64 i = 0; i < height; ++i) {
#pragma unroll 1
    for (u64 j = group.lane; j < length; j += group.width) {
#pragma unroll
      for (int n = 0; n < Input::components; ++n) {
        store<Mem>(input.from(i, j).address(0, n), load<Reg, Mem, false>(output.from(i, j).address(0, n)));
      }
    }
  }
  group.wait();
}

template <class K, bool Shared, bool Folds, class... O> FK_INLINE void rows(const typename K::Call& call, List<O...>) {
  const Group<Shared> group(Shared ? u32(call.width_log2) : 0);
#pragma unroll 1
  for (u64 slot = group.number(); slot < call.slots; slot += group.count()) {
    const auto origin = place_of_slot(call, slot);
    u64 term = origin[FirstTerm];
#pragma unroll 1
    do {
      const auto place = Folds ? place_of_term(call, origin, term) : origin;
      const u64 index = place[RowMajorIndex];
      const u32 code = K::body(call, group, index, of_row<O>(call, group, place, term == origin[FirstTerm])...);
      if (code != 0 && group.lane == 0) report(call, index, code);
      // The next row uses the same scratch rows and partial results.
      if (Folds || ((O::role == Scratch) || ...)) group.wait();
    } while (Folds && (term += call.term_step) < call.terms);
  }
}

}  // namespace fk
