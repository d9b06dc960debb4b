// How threads find their work in the `Call`, and report failures.
//
// A task is one position on the parallel axes, and a term one position on the reduction axes.

namespace fk {

template <class... T> struct List {};
template <int... N> struct Numbers {};

FK_INLINE u64 this_thread() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
FK_INLINE u64 all_threads() { return u64(gridDim.x) * blockDim.x; }

// `value + steps * stride`. In C, nvcc would widen the stride ahead of a loop, and then need four instructions.
// ptxas makes one instruction of this, but three of a `mad.wide`.
FK_INLINE u64 advance(u64 value, i32 steps, i32 stride) {
  u64 product;
  asm("mul.wide.s32 %0, %1, %2;" : "=l"(product) : "r"(steps), "r"(stride));
  return value + product;
}

template <class Call> constexpr bool shares_sets = int(Call::Extents::n_sets) < int(Call::Extents::n_arrays);

// An array's place in `steps`, and among the strides of an `Axis`.
template <class Call> FK_INLINE u32 set_of(const Call& call, int array) {
  if constexpr (shares_sets<Call>) return call.flags[array] >> FlagBits;
  else return array;
}

template <class Call> FK_INLINE i32 step_of(const Call& call, int array) {
  if constexpr (shares_sets<Call>) {
    if (call.parallel_axes >= AreWide) return i32(reinterpret_cast<const i64*>(call.wide_axes)[array - Call::Extents::n_arrays]);
  }
  return call.steps[set_of(call, array)];
}

// Each array's address at one position, and then the position's coordinates.
template <class Call, class = typename Call::Columns> struct Position;
// `K` numbers the columns. Expanding it takes nvcc less time than unrolling loops.
template <class Call, int... K> struct Position<Call, Numbers<K...>> {
  static constexpr int arrays = Call::Extents::n_arrays, count = Call::Extents::n_columns, inline_axes = Call::Extents::n_axes;
  u64 columns[count];
  // Each column's place among the strides of an `Axis`, if that is not its own number.
  u32 places[shares_sets<Call> ? count : 1];

  FK_INLINE u64 operator[](Coordinate coordinate) const { return columns[arrays + coordinate]; }

  FK_INLINE u32 place(int column) const { return shares_sets<Call> ? places[column] : column; }

  FK_INLINE Position along(const typename Call::Axis& axis, u32 steps) const {
    if constexpr (shares_sets<Call>) return {{advance(columns[K], steps, axis.strides[places[K]])...}, {places[K]...}};
    else return {{advance(columns[K], steps, axis.strides[K])...}};
  }

  // This position, moved to number `n` of the reduction axes or of the parallel axes. `Plane` adds code for two axes.
  template <bool Terms, bool Plane> FK_INLINE Position moved(const Call& call, u64 n) const {
    const u32 axes = Terms ? call.reduction_axes : call.parallel_axes;
    if (axes <= 1) return along(call.axes[Terms ? inline_axes - 1 : 0], u32(n));
    if (Plane && axes == 2) return along_plane(call, u32(n));
    if (axes < AreWide) return along_inline_axes<Terms>(call, axes, u32(n));
    Position moved = *this;
    const auto* axis = reinterpret_cast<const typename Call::WideAxis*>(call.wide_axes) + (Terms ? call.parallel_axes - AreWide : 0);
#pragma unroll 1
    for (u32 at = AreWide; at < axes; ++at, ++axis) {
      const u64 outer = mul_hi(2 * n, axis->magic) >> u32(axis->shift), steps = n - outer * axis->length;
      ((moved.columns[K] += steps * axis->strides[K]), ...);
      n = outer;
    }
    return moved;
  }

  // For at most two parallel axes, which are not wide.
  FK_INLINE Position along_plane(const Call& call, u32 task) const {
    const u32 outer = quotient(call.axes[0], task);
    return along(call.axes[0], task - outer * call.axes[0].length).along(call.axes[1], outer);
  }

  template <bool Terms> FK_INLINE Position along_inline_axes(const Call& call, u32 axes, u32 n) const {
    Position moved = *this;
#pragma unroll 1
    for (u32 at = 0; at < axes; ++at) {
      const auto& axis = call.axes[Terms ? inline_axes - 1 - at : at];
      const u32 outer = quotient(axis, n);
      moved = moved.along(axis, n - outer * axis.length);
      n = outer;
    }
    return moved;
  }

  static FK_INLINE u32 quotient(const typename Call::Axis& axis, u32 n) { return mul_hi(2 * n, axis.magic) >> axis.shift; }

  static FK_INLINE Position origin(const Call& call) {
    Position origin = {{(K < arrays ? call.addresses[K] : K == arrays + LanesLeft ? u64(call.lanes_left) : 0)...}};
    if constexpr (shares_sets<Call>) ((origin.places[K] = K < arrays ? set_of(call, K) : K - arrays + Call::Extents::n_sets), ...);
    return origin;
  }

  template <bool Plane = false> static FK_INLINE Position of_task(const Call& call, u64 task) { return origin(call).template moved<false, Plane>(call, task); }

  FK_INLINE Position of_term(const Call& call, u64 term) const { return moved<true, false>(call, term); }

  // A bit for each lane that has an element. Those are the first lanes.
  FK_INLINE u32 live_lanes(const Call& call, int lanes) const {
    i64 left = (*this)[LanesLeft];
    if (lanes == 1) return left > 0;
    u32 live = (1u << lanes) - 1;
#pragma unroll 1
    for (; left <= 0 && live != 0; left += call.lane_span) live >>= 1;
    return live;
  }
};

// A failure is one number, so that the least of several is the one with the lowest index.
constexpr u64 no_failure = ~0ull;
FK_INLINE u64 failure_at(u64 index, u32 code) { return index << FailureCodeBits | code; }
FK_INLINE u32 code_of(u64 failure) { return u32(failure) & ((1u << FailureCodeBits) - 1); }

FK_INLINE void keep_least(u64 at, u64 failure) { asm volatile("red.global.min.u64 [%0], %1;" ::"l"(at), "l"(failure) : "memory"); }

// Returns what the word held.
FK_INLINE u64 compare_and_swap(u64 at, u64 expected, u64 next) {
  asm volatile("atom.global.cas.b64 %0, [%1], %0, %2;" : "+l"(expected) : "l"(at), "l"(next) : "memory");
  return expected;
}

// The first call that fails claims the words, and keeps them until the host has read them.
template <class Call> FK_INLINE void report(const Call& call, u64 index, u32 code) {
  const u64 owner = compare_and_swap(call.failure + 8, no_failure, call.ticket);
  if (owner == no_failure || owner == call.ticket) keep_least(call.failure, failure_at(index, code));
}

// Keeps nvcc from turning the branch that it is in into a selection for each value, which every thread would run.
FK_INLINE void keep_branch() { asm volatile(""); }

// Makes nvcc compute the value here, once. It would otherwise repeat the work at each use, or move it under a branch.
FK_INLINE u32 pinned(u32 value) { asm volatile("" : "+r"(value)); return value; }
FK_INLINE f32 pinned(f32 value) { asm volatile("" : "+f"(value)); return value; }
FK_INLINE u64 pinned(u64 value) { asm volatile("" : "+l"(value)); return value; }

FK_INLINE void block_barrier() { asm volatile("barrier.sync 0;" ::: "memory"); }

}  // namespace fk
