// Runs an elementwise gradient `K` where every lane has an element, and every array is `Packed` or absent.
//
// A thread keeps its lanes, and goes along one axis of terms. An output with `Reduces` is a partial sum in the
// workspace, to which the thread adds its totals after every 32 terms.

namespace fk {

// What a thread keeps of one operand from term to term: an input's next vector, or an output's totals.
template <class O, int Lanes> struct Stream {
  using Reg = typename O::Reg;
  using Values = Argument<O, Lanes, true>;
  static constexpr int count = Values::count;
  Vector<typename O::Mem, count> next = {};
  Reg totals[count];

  template <class Call> FK_INLINE void prefetch(const Call& call, const Position<Call>& position, bool exists) {
    if constexpr (Values::is_loaded && Values::has_vectors) {
      const O input(call, pinned(position.columns[O::column]));
      if (exists & !input.is_immediate()) next.template load<false>(input.address);
    }
  }

  // An input's prefetched values, or room for an output's.
  template <class Call> FK_INLINE Values values(const Call& call, const Position<Call>& position) const {
    Values own(O(call, position));
    if constexpr (Values::is_loaded && Values::has_vectors) {
      own.vector = next, own.unpack();
      if (own.operand.is_immediate()) keep_branch(), own.repeat_immediate();
    } else if constexpr (Values::is_loaded) {
      own.finish_load(Values::all);
    }
    return own;
  }

  FK_INLINE void clear() {
#pragma unroll
    for (int n = 0; n < count; ++n) totals[n] = identity<Reg>(Add);
  }

  // Accumulates an output's values, and stores them unless it is reduced.
  FK_INLINE void take(Values& term) {
    if constexpr (O::can_reduce && is_float<Reg>) {
#pragma unroll
      for (int n = 0; n < count; ++n) totals[n] += term.values[n];
      if ((term.operand.flags & (Present | Reduces)) != Present) return;
      if constexpr (Values::has_vectors) term.template store_as<typename O::Mem>();
      else term.store(Values::all);
    }
  }

  template <class Call> FK_INLINE void store_totals(const Call& call, const Position<Call>& task, bool is_first) {
    if constexpr (O::can_reduce && is_float<Reg>) {
      if (!(O(call, task).flags & Reduces)) return;
      Vector<Reg, count> partial;
      if (!is_first) {
        partial.template load<false>(task.columns[O::column]);
#pragma unroll
        for (int n = 0; n < count; ++n) totals[n] += partial.template get<Reg>(n);
      }
      partial.set(totals);
      partial.template store<false>(task.columns[O::column]);
    }
  }
};

// The next term's loads are under way while this one is computed.
template <class K, class Call, class... S>
FK_INLINE void gradient_term(const Call& call, const Position<Call>& position, const Position<Call>& next, bool has_next, List<S...>, S&... streams, typename S::Values... values) {
  (streams.prefetch(call, next, has_next), ...);
  run_lanes<K>(call, position, (1u << K::lanes) - 1, values...);
  (streams.take(values), ...);
}

template <class K, class Call, class... S> FK_INLINE void gradient_task(const Call& call, const Position<Call>& task, S... streams) {
  const auto position = [&](u32 term) { return task.along(call.axes[Call::Extents::n_axes - 1], term); };
  u32 term = u32(task[FirstTerm]), steps = 0;
  (streams.prefetch(call, position(term), true), ...);
#pragma unroll 1
  do {
    (streams.clear(), ...);
#pragma unroll 1
    do {
      const auto current = position(term);
      term += call.term_step;
      gradient_term<K, Call, S...>(call, current, position(term), term < u32(call.terms), {}, streams..., streams.values(call, current)...);
    } while (++steps % 32 != 0 && term < u32(call.terms));
    (streams.store_totals(call, task, steps <= 32), ...);
  } while (term < u32(call.terms));
}

template <class K, class Call, class... O> FK_INLINE void gradient_tasks(const Call& call, List<O...>) {
  const u32 task = blockIdx.x * BlockThreads + threadIdx.x;
  if (task < u32(call.tasks)) gradient_task<K>(call, Position<Call>::of_dense_task(call, task), Stream<O, K::lanes>()...);
}

template <class K, class Call> FK_INLINE void run_gradient(const Call& call) { gradient_tasks<K>(call, typename K::Operands()); }

}  // namespace fk
