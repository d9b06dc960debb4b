// Runs the body `K` on each element. A thread takes `K::lanes` elements at a time.

namespace fk {

// What a thread holds of an operand of an elementwise body: a fragment, unless the body reaches it in memory.
template <class O, int Lanes, bool Vectors, bool InMemory = O::rank != 0 || O::is_shared> struct Argument : Fragment<O, Lanes, Vectors> {
  static constexpr bool is_loaded = O::is_read, is_stored = O::is_written;

  Argument() = default;

  FK_INLINE Argument(const O& operand) : Fragment<O, Lanes, Vectors>(operand) {}

  FK_INLINE typename O::Reg* of_lane(int lane) { return this->values + lane * O::components; }
};

template <class O, int Lanes, bool Vectors> struct Argument<O, Lanes, Vectors, true> : Fragment<O, 1, false> {
  static constexpr bool is_loaded = false, is_stored = false;

  Argument() = default;

  FK_INLINE Argument(const O& operand) : Fragment<O, 1, false>(operand) {}

  FK_INLINE O of_lane(int lane) const {
    O moved = this->operand;
    if (O::rank == 0) moved.address += lane * moved.step;
    return moved;
  }
};

// Runs the body on the `live` lanes, and returns those that have results.
template <class K, class Call, class... A> FK_INLINE u32 run_lanes(const Call& call, const Position<Call>& position, u32 live, A&... arguments) {
  u32 results = live;
#pragma unroll
  for (int lane = 0; lane < K::lanes; ++lane) {
    // Without a branch for each lane, their instructions can be interleaved.
    if (!K::is_speculatable && !(live >> lane & 1)) break;
    const u64 index = position[RowMajorIndex] + lane * call.lane_index_step;
    if (const u32 code = K::body(call, index, arguments.of_lane(lane)...)) {
      report(call, index, code);
      results &= ~(1u << lane);
    }
  }
  return results;
}

// Loads the inputs and runs the body. Returns the lanes that have results.
template <class K, class Call, class... A> FK_INLINE u32 evaluate(const Call& call, const Position<Call>& position, A&... arguments) {
  const u32 live = position.live_lanes(call, K::lanes);
  ((A::is_loaded ? arguments.start_load(live) : void()), ...);
  ((A::is_loaded ? arguments.finish_load(live) : void()), ...);
  return run_lanes<K>(call, position, live, arguments...);
}

template <class K, class Call, class... A> FK_INLINE void map_at(const Call& call, const Position<Call>& position, A... arguments) {
  const u32 live = evaluate<K>(call, position, arguments...);
  ((A::is_stored ? arguments.store(live) : void()), ...);
}

template <class K, class Call, class... O> FK_INLINE void map_task(const Call& call, u64 task, List<O...>) {
  const auto position = Position<Call>::of_task(call, task);
  map_at<K>(call, position, Argument<O, K::lanes, K::uses_vectors>(O(call, position))...);
}

// A thread has one task. Around a loop, nvcc would keep much of the parameter in registers.
template <class K, class Call> FK_INLINE void run_map(const Call& call) {
  if (this_thread() < call.tasks) map_task<K>(call, this_thread(), typename K::Operands());
}

}  // namespace fk
