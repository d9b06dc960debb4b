// As `run_map`, but a `Transposed` input, which is contiguous along the second axis, goes through shared memory.
//
// A block is then a *tile*, with `1 << width_log2` threads along the first axis. Each thread loads such an input
// for its *partner*, the thread with its own two coordinates swapped, so that a warp reads adjacent scalars.
// A thread that lacks some lanes, or is in no tile, loads them for itself as usual.

namespace fk {

// Fills the argument's vector with what the thread whose partner this is has loaded.
template <class A, class Call> FK_INLINE void swap_through_tile(A& argument, const Position<Call>& position, u32 partner, u32 side_log2) {
  using O = decltype(argument.operand);
  if constexpr (O::role == In && A::is_loaded && A::has_vectors && O::components == 1) {
    if (!(argument.operand.flags & Transposed)) return;
    struct alignas(16) Slot { decltype(argument.vector) vector; } slot = {};
    extern __shared__ u64 tile[] __attribute__((aligned(16)));
    if (i64(position[LanesLeft]) > 0) slot.vector.template gather<false>(position.columns[O::column], argument.operand.step);
    // A gap after each row of slots avoids bank conflicts.
    const auto of = [&](u32 thread) { return reinterpret_cast<Slot*>(tile) + thread + (thread >> side_log2); };
    *of(partner) = slot;
    block_barrier();
    slot = *of(threadIdx.x);
    // The next input uses the same slots.
    block_barrier();
    argument.vector = slot.vector;
    argument.operand.flags |= Packed;
  }
}

template <class K, class Call, class... A> FK_INLINE void transposing_at(const Call& call, const Position<Call>& position, A... arguments) {
  u32 live = position.live_lanes(call, K::lanes);
  ((A::is_loaded ? arguments.start_load(live) : void()), ...);
  if (const u32 side_log2 = call.width_log2) {
    // Every thread must reach the barriers, so a block that lacks some tasks is no tile.
    if (call.parallel_axes < AreWide && blockIdx.x < u32(call.tasks) / BlockThreads) {
      const u32 spread = threadIdx.x << side_log2, partner = spread % BlockThreads + spread / BlockThreads;
      const auto theirs = Position<Call>::origin(call).template along_inline_axes<false>(call, call.parallel_axes, blockIdx.x * BlockThreads + partner);
      (swap_through_tile(arguments, theirs, partner, side_log2), ...);
    }
  }
  ((A::is_loaded ? arguments.finish_load(live) : void()), ...);
  live = run_lanes<K>(call, position, live, arguments...);
  ((A::is_stored ? arguments.store(live) : void()), ...);
}

template <class K, class Call, class... O> FK_INLINE void transposing_task(const Call& call, List<O...>) {
  const auto position = Position<Call>::template of_task<true>(call, this_thread());
  transposing_at<K>(call, position, Argument<O, K::lanes, true>(O(call, position))...);
}

template <class K, class Call> FK_INLINE void run_transposing(const Call& call) {
  if (this_thread() < call.tasks) transposing_task<K>(call, typename K::Operands());
}

}  // namespace fk
