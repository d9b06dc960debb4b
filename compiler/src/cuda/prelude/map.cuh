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

// One operand at several positions, whose loads are all under way at once. An input is a vector or an immediate.
template <class Values, int Count> struct Batch {
  Values at[Count];

  template <class Call> FK_INLINE void start_load(const Call& call, const Position<Call>& position, int n) {
    at[n].operand = {call, position};
    if (Values::is_loaded && Values::has_vectors && !at[n].operand.is_immediate()) at[n].vector.template load<false>(at[n].operand.address);
  }

  FK_INLINE Values& loaded(int n) {
    if constexpr (Values::is_loaded && !Values::has_vectors) at[n].finish_load(Values::all);
    else if constexpr (Values::is_loaded) {
      at[n].unpack();
      if (at[n].operand.is_immediate()) keep_branch(), at[n].repeat_immediate();
    }
    return at[n];
  }

  // Stores an output that is known to be `Packed`.
  FK_INLINE void store(int n) {
    if constexpr (Values::is_stored && !Values::has_vectors) at[n].store(Values::all);
    else if constexpr (Values::is_stored) at[n].template store_as<typename Values::Mem>();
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
  const auto position = Position<Call>::template of_task<true>(call, task);
  map_at<K>(call, position, Argument<O, K::lanes, K::uses_vectors>(O(call, position))...);
}

// A thread has one task. Around a loop, nvcc would keep much of the parameter in registers.
template <class K, class Call> FK_INLINE void run_map(const Call& call) {
  if (this_thread() < call.tasks) map_task<K>(call, this_thread(), typename K::Operands());
}

template <class K, class Call, class... B> FK_INLINE void dense_batch(const Call& call, B... batches) {
  const u32 first = blockIdx.x * (DenseTasks * BlockThreads) + threadIdx.x;
  if (first >= u32(call.tasks)) return;
  const auto exists = [&](int n) { return first + n * BlockThreads < u32(call.tasks); };
  // Past the end a thread loads its first elements again, which saves a branch.
  const auto position = [&](int n) { return Position<Call>::of_dense_task(call, exists(n) ? first + n * BlockThreads : first); };
#pragma unroll
  for (int n = 0; n < DenseTasks; ++n) (batches.start_load(call, position(n), n), ...);
#pragma unroll
  for (int n = 0; n < DenseTasks; ++n) {
    if (!exists(n)) return;
    run_lanes<K>(call, position(n), (1u << K::lanes) - 1, batches.loaded(n)...);
    (batches.store(n), ...);
  }
}

template <class K, class Call, class... O> FK_INLINE void dense_tasks(const Call& call, List<O...>) {
  dense_batch<K>(call, Batch<Argument<O, K::lanes, true>, DenseTasks>()...);
}

// For a body that cannot fail, where every lane has an element, and every array is `Packed`.
template <class K, class Call> FK_INLINE void run_dense(const Call& call) { dense_tasks<K>(call, typename K::Operands()); }

}  // namespace fk
