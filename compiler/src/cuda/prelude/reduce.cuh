// Runs the body `K` on each element, and combines the outputs that have `Reduces` over a task's terms.

namespace fk {

// One thread's running totals for one operand.
template <class O, int Lanes, bool Vectors> struct Totals {
  using Reg = typename O::Reg;
  using Values = Argument<O, Lanes, Vectors>;
  using Total = Accumulator<Reg, is_float<Reg> ? 2 : 1>;
  static constexpr int components = O::components, count = O::can_reduce ? Lanes * components : 1;
  O result;
  Total totals[count];

  FK_INLINE Totals(const O& result) : result(result) {
#pragma unroll
    for (int n = 0; n < count; ++n) totals[n] = Total(result.reducer);
  }

  FK_INLINE void accumulate(Reducer how, const Values& term, u32 live) {
#pragma unroll
    for (int n = 0; n < count; ++n) {
      if (O::can_reduce && live >> n / components & 1) totals[n].take(how, term.values[n]);
    }
  }

  FK_INLINE void carry(Reducer how, u32 steps) {
    if (!O::can_reduce || steps % 32 != 0) return;
#pragma unroll
    for (int n = 0; n < count; ++n) totals[n].carry(how, steps);
  }

  // Accumulates one term, or stores it if the output is not reduced. A sum gets code of its own.
  FK_INLINE void take(Values& term, u32 live, u32 steps) {
    if (O::can_reduce && result.flags & Reduces) {
      if (result.reducer == Add) accumulate(Add, term, live), carry(Add, steps);
      else accumulate(result.reducer, term, live), carry(result.reducer, steps);
    } else if constexpr (Values::is_stored && O::role != Reduced) {
      term.store(live);
    }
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

// One operand at several positions, whose loads are all under way at once. Every lane has an element.
template <class Values, int Count> struct Batch {
  using O = decltype(Values::operand);
  Values at[Count];

  template <class Call> FK_INLINE void start_load(const Call& call, const Position<Call>& position, int n) {
    at[n].operand = {call, position};
    if (Values::is_loaded && Values::has_vectors && at[n].operand.flags & Packed) at[n].vector.template load<false>(at[n].operand.address);
  }

  FK_INLINE Values& loaded(int n) {
    if constexpr (O::is_index) {
      at[n].finish_load(Values::all);
    } else if constexpr (Values::is_loaded) {
      if (at[n].operand.flags & Packed) Values::has_vectors ? at[n].unpack() : at[n].finish_load(Values::all);
      else keep_branch(), at[n].repeat_immediate();
    }
    return at[n];
  }
};

// Several terms of a sum at once.
template <class K, class Call, class... T>
FK_INLINE void sum_batch(const Call& call, const Position<Call>& task, u32 term, u32 steps, List<T...>, T&... totals, Batch<typename T::Values, K::batch>... batches) {
  const auto position = [&](int n) { return task.along(call.axes[Call::Extents::n_axes - 1], term + n * call.term_step); };
#pragma unroll
  for (int n = 0; n < K::batch; ++n) (batches.start_load(call, position(n), n), ...);
#pragma unroll
  for (int n = 0; n < K::batch; ++n) {
    const u32 live = run_lanes<K>(call, position(n), (1u << K::lanes) - 1, batches.loaded(n)...);
    (totals.accumulate(Add, batches.at[n], live), ...);
  }
  (totals.carry(Add, steps), ...);
}

template <class K, class Call, class... T>
FK_INLINE void reduce_term(const Call& call, const Position<Call>& position, u32 steps, List<T...>, T&... totals, typename T::Values... arguments) {
  const u32 live = evaluate<K>(call, position, arguments...);
  (totals.take(arguments, live, steps), ...);
}

template <class K, class Call, class... T>
FK_INLINE void reduce_task(const Call& call, const Group<false>& group, const Position<Call>& task, T... totals) {
  u32 steps = 0;
  u64 term = task[FirstTerm] + group.rank;
  if constexpr (K::batch > 1) {
    const u64 end = i64(task[LanesLeft]) > 0 ? call.dense_terms : 0;
#pragma unroll 1
    for (; term + (K::batch - 1) * call.term_step < end; term += K::batch * call.term_step) {
      sum_batch<K, Call, T...>(call, task, u32(term), steps += K::batch, {}, totals..., Batch<typename T::Values, K::batch>()...);
    }
  }
#pragma unroll 1
  for (; term < call.terms; term += call.term_step) {
    const auto position = task.of_term(call, term);
    reduce_term<K, Call, T...>(call, position, ++steps, {}, totals..., typename T::Values({call, position})...);
  }
  (totals.store(call, group, task.live_lanes(call, K::lanes)), ...);
}

template <class K, class Call, class... O> FK_INLINE void reduce_tasks(const Call& call, List<O...>) {
  const Group<false> group(call.width_log2);
  if (group.number() >= call.tasks) return;
  const auto position = Position<Call>::template of_task<true>(call, group.number());
  reduce_task<K>(call, group, position, Totals<O, K::lanes, K::uses_vectors>(O(call, position))...);
}

template <class K, class Call> FK_INLINE void run_reduce(const Call& call) { reduce_tasks<K>(call, typename K::Operands()); }

}  // namespace fk
