// As `run_map`, but a `Transposed` input, which is contiguous along the lanes and not from task to task, goes through shared memory.
//
// A task then has `1 << width_log2` *bands*, each of which is one thread's lanes, and a block is a *tile* of tasks and bands. Adjacent
// threads have adjacent tasks. But each loads such an input for its *partner*, and adjacent threads' partners have adjacent bands.

namespace fk {

template <class O> constexpr bool may_be_transposed = O::role == In && O::rank == 0 && O::components == 1;

// The elements of one thread.
template <class Call> struct Band {
  Position<Call> position;
  u32 live;

  // Moves from the task's first band to this one.
  template <int Lanes, class... O> FK_INLINE void move(const Call& call, u32 band, List<O...>) {
    const i32 steps = band * Lanes;
    ((position.columns[O::column] = advance(position.columns[O::column], steps, step_of(call, O::column))), ...);
    position.columns[Position<Call>::arrays + RowMajorIndex] += steps * call.lane_index_step;
    position.columns[Position<Call>::arrays + LanesLeft] -= steps;
  }
};

// Gives the values to the partner, and takes those that another thread has loaded for this one.
template <class A> FK_INLINE void swap_through_tile(A& argument, u32 partner, u32 side_log2) {
  using O = decltype(argument.operand);
  if constexpr (may_be_transposed<O>) {
    if (!(argument.operand.flags & Transposed)) return;
    // A lane's values lie together. After each band's comes a gap, which avoids bank conflicts.
    constexpr int size = sizeof(typename O::Reg), part = 16 / size < A::count ? 16 / size : A::count;
    struct alignas(part * size) Slot { typename O::Reg values[part]; };
    extern __shared__ u64 tile[] __attribute__((aligned(16)));
    const auto of = [&](u32 thread, int n) -> Slot& { return reinterpret_cast<Slot*>(tile)[n / part * TransposedSlots + thread + (thread >> side_log2)]; };
#pragma unroll
    for (int n = 0; n < A::count; n += part) {
      Slot slot;
#pragma unroll
      for (int k = 0; k < part; ++k) slot.values[k] = argument.values[n + k];
      of(partner, n) = slot;
    }
    block_barrier();
#pragma unroll
    for (int n = 0; n < A::count; n += part) {
      const Slot slot = of(threadIdx.x, n);
#pragma unroll
      for (int k = 0; k < part; ++k) argument.values[n + k] = slot.values[k];
    }
    // The next input uses the same slots.
    block_barrier();
  }
}

template <class K, class Call, class... A> FK_INLINE void transposing_at(const Call& call, const Band<Call>& own, const Band<Call>& theirs, u32 partner, A... arguments) {
  const auto loaded_lanes = [&](auto& argument) {
    return may_be_transposed<decltype(argument.operand)> && argument.operand.flags & Transposed ? theirs.live : own.live;
  };
  (arguments.start_loads(loaded_lanes(arguments)), ...);
  (arguments.finish_loads(loaded_lanes(arguments)), ...);
  (swap_through_tile(arguments, partner, BlockThreadsLog2 - call.width_log2), ...);
  const u32 live = run_lanes<K>(call, own.position, own.live, arguments...);
  ((A::is_stored ? arguments.store(live) : void()), ...);
}

template <class K, class O, class Call> FK_INLINE auto transposing_argument(const Call& call, const Band<Call>& own, const Band<Call>& theirs) {
  O operand(call, own.position);
  if (may_be_transposed<O> && operand.flags & Transposed) operand.address = theirs.position.columns[O::column];
  // A tile's lanes may go along any coordinate.
  if (O::is_index) operand.step = step_of(call, O::column);
  return Argument<O, K::lanes, true>(operand);
}

// Every thread must reach the barriers, so one that has no task goes on with no lanes.
template <class K, class Call, class... O> FK_INLINE void transposing_task(const Call& call, List<O...> operands) {
  const u32 bands_log2 = call.width_log2, side_log2 = BlockThreadsLog2 - bands_log2;
  const u64 first = u64(blockIdx.x) << side_log2, task = first + (threadIdx.x & low_bits(side_log2));
  Band<Call> own = {Position<Call>::template of_task<true>(call, task)};
  own.template move<K::lanes>(call, threadIdx.x >> side_log2, operands);
  own.live = task < call.tasks ? own.position.live_lanes(call, K::lanes) : 0;
  Band<Call> theirs = own;
  u32 partner = threadIdx.x;
  if (bands_log2 != 0 && call.parallel_axes < AreWide) {
    const u32 column = threadIdx.x >> bands_log2, band = threadIdx.x & low_bits(bands_log2), task = u32(first) + column;
    partner = (band << side_log2) + column;
    const auto origin = Position<Call>::origin(call);
    theirs.position = call.parallel_axes == 2 ? origin.along_plane(call, task) : origin.template along_inline_axes<false>(call, call.parallel_axes, task);
    theirs.template move<K::lanes>(call, band, operands);
    theirs.live = task < u32(call.tasks) ? first_lanes<K::lanes>(max(i32(theirs.position[LanesLeft]) + K::lanes - 1, 0)) : 0;
  }
  transposing_at<K>(call, own, theirs, partner, transposing_argument<K, O>(call, own, theirs)...);
}

template <class K, class Call> FK_INLINE void run_transposing(const Call& call) { transposing_task<K>(call, typename K::Operands()); }

}  // namespace fk
