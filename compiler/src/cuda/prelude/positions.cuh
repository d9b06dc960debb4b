// How threads find their work in the `Call`, and report failures.
//
// A task is one position on the parallel axes, and a term one position on the reduction axes.

namespace fk {

template <class... T> struct List {};

FK_INLINE u64 this_thread() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
FK_INLINE u64 all_threads() { return u64(gridDim.x) * blockDim.x; }

// `value + steps * stride`. In C, nvcc would widen the stride ahead of a loop, and then need four instructions.
FK_INLINE u64 advance(u64 value, i32 steps, i32 stride) {
  asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(value) : "r"(steps), "r"(stride));
  return value;
}

// Each operand's address at one position, and then the position's coordinates.
template <class Call> struct Position {
  static constexpr int operands = sizeof(Call::arrays) / sizeof(*Call::arrays), count = operands + Coordinates;
  u64 columns[count];

  FK_INLINE u64 operator[](Coordinate coordinate) const { return columns[operands + coordinate]; }

  template <class Axis> FK_INLINE void move(const Axis& axis, u64 steps) {
#pragma unroll
    for (int k = 0; k < count; ++k) columns[k] += steps * axis.strides[k];
  }

  // This position, moved to number `n` of a nest whose inner axes start at `begin`.
  template <class Nest> FK_INLINE Position moved(const Call& call, const Nest& nest, u32 begin, u64 n) const {
    Position moved = *this;
    if (nest.plane_length != 0) {
      const i32 outer = mul_hi(2 * u32(n), nest.plane_magic) >> nest.plane_shift, inner = u32(n) - outer * nest.plane_length;
#pragma unroll
      for (int k = 0; k < count; ++k) {
        moved.columns[k] = advance(advance(columns[k], inner, nest.plane_strides[k].inner), outer, nest.plane_strides[k].outer);
      }
      return moved;
    }
#pragma unroll 1
    for (u32 axis = begin; axis < nest.inner_axes_end; ++axis) {
      const u64 quotient = mul_hi(2 * n, call.inner_axes[axis].magic) >> u32(call.inner_axes[axis].shift);
      moved.move(call.inner_axes[axis], n - quotient * call.inner_axes[axis].length);
      n = quotient;
    }
    moved.move(nest.outermost, n);
    return moved;
  }

  static FK_INLINE Position of_task(const Call& call, u64 task) {
    Position origin = {};
#pragma unroll
    for (int k = 0; k < operands; ++k) origin.columns[k] = call.arrays[k].address;
    origin.columns[operands + LanesLeft] = call.lane_axis_length;
    return origin.moved(call, call.parallel, 0, task);
  }

  FK_INLINE Position of_term(const Call& call, u64 term) const { return moved(call, call.reduction, call.parallel.inner_axes_end, term); }

  // A bit for each lane that has an element.
  FK_INLINE u32 live_lanes(int lanes) const {
    const i64 left = (*this)[LanesLeft];
    return left >= lanes ? (1u << lanes) - 1 : (1u << max(i32(left), 0)) - 1;
  }
};

// A failure is one number, so that the least of several is the one with the lowest index.
constexpr u64 no_failure = ~0ull;
FK_INLINE u64 failure_at(u64 index, u32 code) { return index << FailureCodeBits | code; }
FK_INLINE u32 code_of(u64 failure) { return u32(failure) & ((1u << FailureCodeBits) - 1); }

template <class Call> FK_INLINE void report(const Call& call, u64 index, u32 code) {
  asm volatile("red.global.min.u64 [%0], %1;" ::"l"(call.failure), "l"(failure_at(index, code)) : "memory");
}

}  // namespace fk
