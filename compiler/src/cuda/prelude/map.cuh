// Runs the body `K` on each element. A thread takes `K::lanes` consecutive elements at a time.

namespace fk {

// Loads the inputs and runs the body. Returns the lanes that have results.
template <class K, class Call, class... F> FK_INLINE u32 evaluate(const Call& call, const Position<Call>& position, F&... fragments) {
  u32 live = position.live_lanes(K::lanes);
  ((fragments.operand.is_read ? fragments.start_load(live) : void()), ...);
  ((fragments.operand.is_read ? fragments.finish_load(live) : void()), ...);
#pragma unroll
  for (int lane = 0; lane < K::lanes; ++lane) {
    // Without a branch for each lane, their instructions can be interleaved.
    if (K::is_speculatable || live >> lane & 1) {
      const u64 index = position[RowMajorIndex] + lane * call.lane_index_step;
      if (const u32 code = K::body(call, index, fragments.values + lane * fragments.components...)) {
        report(call, index, code);
        live &= ~(1u << lane);
      }
    }
  }
  return live;
}

template <class K, class Call, class... F> FK_INLINE void map_task(const Call& call, const Position<Call>& position, F... fragments) {
  const u32 live = evaluate<K>(call, position, fragments...);
  ((fragments.operand.role != In ? fragments.store(live) : void()), ...);
}

template <class K, class Call, class... O> FK_INLINE void map_tasks(const Call& call, List<O...>) {
#pragma unroll 1
  for (u64 task = this_thread(); task < call.parallel.count; task += all_threads()) {
    const auto position = Position<Call>::of_task(call, task);
    map_task<K>(call, position, Fragment<O, K::lanes, K::uses_vectors>(O(call, position))...);
  }
}

template <class K, class Call> FK_INLINE void run_map(const Call& call) { map_tasks<K>(call, typename K::Operands()); }

}  // namespace fk
