// Runs the body `K` on each element, and combines the outputs that have `Reduces` over a task's terms.

namespace fk {

// One thread's running totals for one operand.
template <class O, int Lanes, bool Vectors> struct Totals {
  using Reg = typename O::Reg;
  using Values = Fragment<O, Lanes, Vectors>;
  using Total = Accumulator<Reg, is_float<Reg> ? 2 : 1>;
  static constexpr int components = O::components, count = O::can_reduce ? Lanes * components : 1;
  O result;
  Total totals[count];

  FK_INLINE Totals(const O& result) : result(result) {
#pragma unroll
    for (int n = 0; n < count; ++n) totals[n] = Total(result.reducer);
  }

  FK_INLINE void accumulate(Reducer how, const Values& term, u32 live, u32 steps) {
#pragma unroll
    for (int n = 0; n < count; ++n) {
      if (live >> n / components & 1) totals[n].take(how, term.values[n]);
    }
    if (steps % 32 != 0) return;
#pragma unroll
    for (int n = 0; n < count; ++n) totals[n].carry(how, steps);
  }

  // Accumulates one term, or stores it if the output is not reduced. A sum gets code of its own.
  FK_INLINE void take(Values& term, u32 live, u32 steps) {
    if constexpr (O::can_reduce) {
      if (result.flags & Reduces) return result.reducer == Add ? accumulate(Add, term, live, steps) : accumulate(result.reducer, term, live, steps);
    }
    if constexpr (O::role != In && O::role != Reduced) term.store(live);
  }

  template <class Call> FK_INLINE void store(const Call& call, const Group<false>& group, u32 live) {
    if constexpr (O::can_reduce) {
      if (!(result.flags & Reduces)) return;
      const Reducer how = result.reducer;
      Values all(result);
#pragma unroll
      for (int n = 0; n < count; ++n) all.values[n] = totals[n].total(how);
      if (call.lanes_are_terms) {
        live = 1;
#pragma unroll
        for (int n = count - 1; n >= components; --n) all.values[n - components] = combine(how, all.values[n - components], all.values[n]);
      }
      // A group has several threads only if its lanes are terms, so only the first lane is shared.
#pragma unroll
      for (int n = 0; n < components; ++n) all.values[n] = group.reduce(how, all.values[n]);
      if constexpr (O::role == Reduced && is_float<Reg>) {
#pragma unroll
        for (int n = 0; n < count && result.flags & Averages; ++n) all.values[n] /= Reg(call.divisor);
      }
      if (group.rank == 0) all.store(live);
    }
  }
};

template <class K, class Call, class... T>
FK_INLINE void reduce_term(const Call& call, const Position<Call>& position, u32 steps, List<T...>, T&... totals, typename T::Values... fragments) {
  const u32 live = evaluate<K>(call, position, fragments...);
  (totals.take(fragments, live, steps), ...);
}

template <class K, class Call, class... T>
FK_INLINE void reduce_task(const Call& call, const Group<false>& group, const Position<Call>& task, T... totals) {
  u32 steps = 0;
#pragma unroll 1
  for (u64 term = task[FirstTerm] + group.rank; term < call.reduction.count; term += call.term_step) {
    const auto position = task.of_term(call, term);
    reduce_term<K, Call, T...>(call, position, ++steps, {}, totals..., typename T::Values({call, position})...);
  }
  (totals.store(call, group, task.live_lanes(K::lanes)), ...);
}

template <class K, class Call, class... O> FK_INLINE void reduce_tasks(const Call& call, List<O...>) {
  const Group<false> group(call.width_log2);
#pragma unroll 1
  for (u64 task = group.number(); task < call.parallel.count; task += group.count()) {
    const auto position = Position<Call>::of_task(call, task);
    reduce_task<K>(call, group, position, Totals<O, K::lanes, K::uses_vectors>(O(call, position))...);
  }
}

template <class K, class Call> FK_INLINE void run_reduce(const Call& call) { reduce_tasks<K>(call, typename K::Operands()); }

// Combines the partial results in operand 0 into operand 1, and divides them for a mean.
template <class Reg, class Partial, class Result, class Call> FK_INLINE void run_finish(const Call& call) {
  const Group<false> group(call.width_log2);
  const Reducer how = Reducer(call.reducer);
#pragma unroll 1
  for (u64 task = group.number(); task < call.parallel.count; task += group.count()) {
    const auto position = Position<Call>::of_task(call, task);
    Accumulator<Reg, 2> partial(how);
    u32 steps = 0;
#pragma unroll 4
    for (u64 term = position[FirstTerm] + group.rank; term < call.reduction.count; term += call.term_step) {
      partial.take(how, load<Reg, Partial, true>(position.columns[0] + term * call.reduction.outermost.strides[0]));
      partial.carry(how, ++steps);
    }
    Reg total = group.reduce(how, partial.total(how));
    if (call.reduction.count == 0 && how == Add) total = Reg(0);
    const Operand<1, 0, Reduced, false, Reg, Result, 0> result(call, position);
    if constexpr (is_float<Reg>) {
      if (result.flags & Averages) total /= Reg(call.divisor);
    }
    if (group.rank == 0) result.store(0, total);
  }
}

}  // namespace fk
