// Runs a body on each element, and combines the outputs that are `Folded` over a slot's terms.

namespace fk {

// What one thread has gathered of one operand.
template <class O, int Lanes, bool Vectors> struct Totals {
  using Reg = typename O::Reg;
  using Values = Pack<O, Lanes, Vectors>;
  static constexpr int components = O::components, count = O::combines ? Lanes * components : 1;
  O result;
  Running<Reg, is_float<Reg> ? 2 : 1> running[count];

  FK_INLINE Totals(const O& result) : result(result) {
#pragma unroll
    for (int n = 0; n < count; ++n) running[n].start(result.reducer);
  }

  FK_INLINE void gather(Reducer how, const Values& pack, u32 live, u32 steps) {
#pragma unroll
    for (int n = 0; n < count; ++n) {
      if (live >> n / components & 1) running[n].take(how, pack.values[n]);
    }
    if (steps % 32 != 0) return;
#pragma unroll
    for (int n = 0; n < count; ++n) running[n].carry(how, steps);
  }

  FK_INLINE void take(Values& pack, u32 live, u32 steps) {
    if constexpr (O::combines) {
      if (result.flags & Folded) return result.reducer == Add ? gather(Add, pack, live, steps) : gather(result.reducer, pack, live, steps);
    }
    if constexpr (O::role != In && O::role != Reduced) pack.store(live);
  }

  template <class Call> FK_INLINE void finish(const Call& call, const Group<false>& group, u32 live) {
    if constexpr (O::combines) {
      if (!(result.flags & Folded)) return;
      const Reducer how = result.reducer;
      Values pack(result);
#pragma unroll
      for (int n = 0; n < count; ++n) pack.values[n] = running[n].total(how);
      if (call.lanes_are_terms) {
        live = 1;
#pragma unroll
        for (int n = count - 1; n >= components; --n) pack.values[n - components] = combine(how, pack.values[n - components], pack.values[n]);
      }
      // A group has several threads only if its lanes are terms, so only the first lane is shared.
#pragma unroll
      for (int n = 0; n < components; ++n) pack.values[n] = group.reduce(how, pack.values[n]);
      if constexpr (O::role == Reduced && is_float<Reg>) {
#pragma unroll
        for (int n = 0; n < count && result.flags & Averaged; ++n) pack.values[n] /= Reg(call.divisor);
      }
      if (group.lane == 0) pack.store(live);
    }
  }
};

template <class K, class Place, class... T>
FK_INLINE void fold_term(const typename K::Call& call, const Place& place, u32 steps, List<T...>, T&... totals, typename T::Values... packs) {
  const u32 live = evaluate<K>(call, place, packs...);
  (totals.take(packs, live, steps), ...);
}

template <class K, class Place, class... T>
FK_INLINE void fold_slot(const typename K::Call& call, const Group<false>& group, const Place& slot, T... totals) {
  u32 steps = 0;
#pragma unroll 1
  for (u64 term = slot[FirstTerm] + group.lane; term < call.terms; term += call.term_step) {
    const Place place = place_of_term(call, slot, term);
    fold_term<K, Place, T...>(call, place, ++steps, {}, totals..., typename T::Values({call, place})...);
  }
  (totals.finish(call, group, live_lanes<K::lanes>(slot)), ...);
}

template <class K, bool Vectors, class... O> FK_INLINE void fold(const typename K::Call& call, List<O...>) {
  const Group<false> group(u32(call.width_log2));
#pragma unroll 1
  for (u64 slot = group.number(); slot < call.slots; slot += group.count()) {
    const auto place = place_of_slot(call, slot);
    fold_slot<K>(call, group, place, Totals<O, K::lanes, Vectors>(O(call, place))...);
  }
}

// Combines the partial results that an earlier launch left, and divides them for a mean.
template <class Reg, class Partial, class Result, class Call> FK_INLINE void finish(const Call& call) {
  const Group<false> group(u32(call.width_log2));
  const Reducer how = Reducer(call.reducer);
#pragma unroll 1
  for (u64 slot = group.number(); slot < call.slots; slot += group.count()) {
    const auto place = place_of_slot(call, slot);
    Running<Reg, 2> running;
    running.start(how);
    u32 steps = 0;
#pragma unroll 4
    for (u64 term = place[FirstTerm] + group.lane; term < call.terms; term += call.term_step) {
      running.take(how, load<Reg, Partial, true>(place.at[0] + term * call.axes[1].strides[0]));
      running.carry(how, ++steps);
    }
    Reg total = group.reduce(how, running.total(how));
    if (call.terms == 0 && how == Add) total = Reg(0);
    const Operand<1, 0, Reduced, false, Reg, Result, 0> result(call, place);
    if constexpr (is_float<Reg>) {
      if (result.flags & Averaged) total /= Reg(call.divisor);
    }
    if (group.lane == 0) result.store(0, total);
  }
}

}  // namespace fk
