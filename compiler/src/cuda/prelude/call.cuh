// The parameter of every entry point, and how threads find their work in it.

namespace fk {

enum Flag : u32 {
  Present = 1,
  Immediate = 2,  // A scalar: `at` holds its bits, and `step` those of its imaginary part.
  Packed = 4,     // Consecutive elements are adjacent, and each thread's first one is aligned.
  IsF16 = 8,
  IsBf16 = 16,
  Combines = 32,  // A store combines with what memory holds.
  Folded = 64,    // All the terms of a slot go into one result.
  Averaged = 128,
  Replaces = 256,  // The output is a scratch row, which then replaces the row of an input.
};

// Addresses and strides count bytes. `step` leads to the next lane, or the next group's scratch row.
struct Array { u64 at; i64 step; u64 flags; };

// After those of the operands, a position has these coordinates, each with strides of its own.
enum Coordinate { RowMajorIndex, LanesLeft, FirstTerm, Coordinates };

// `mul_hi(2 * n, magic) >> shift` is `n / length`.
template <int Operands> struct Axis { u64 length, magic, shift, strides[Operands + Coordinates]; };

// The same for two axes, where 32 bits are enough. Most calls are so.
template <int Operands> struct Plane {
  u32 is_used, length, magic, shift;
  struct { i32 inner, outer; } strides[Operands + Coordinates];
};

// The work is `slots` independent parts, each shared by a group of `1 << width_log2` threads. A
// slot's terms run from its `FirstTerm` up to `terms`. Axes 0 and 1 are the outermost of slots and
// of terms. The other axes of slots follow, innermost first, and then those of terms.
template <int Operands, int Words, int Axes> struct Call {
  static constexpr int operands = Operands;
  u64 slots, terms, term_step, slot_axes_end, term_axes_end, width_log2;
  u64 lane_axis_length, lane_index_step, lanes_are_terms;
  u64 reducer, divisor, failure;
  Array arrays[Operands];
  u64 words[Words];  // The seed, the core dimensions, the constants, and each operand's inner strides.
  Plane<Operands> planes[2];
  Axis<Operands> axes[Axes];
};

template <class... T> struct List {};

FK_INLINE u64 this_thread() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
FK_INLINE u64 all_threads() { return u64(gridDim.x) * blockDim.x; }

// In C, nvcc would widen the stride ahead of a loop, and then need four instructions.
FK_INLINE u64 advance(u64 at, i32 steps, i32 stride) {
  asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(at) : "r"(steps), "r"(stride));
  return at;
}

// Each operand's address at one position, and then the position's coordinates.
template <int Operands> struct Place {
  u64 at[Operands + Coordinates];

  FK_INLINE u64 operator[](Coordinate coordinate) const { return at[Operands + coordinate]; }

  FK_INLINE void move(const Axis<Operands>& axis, u64 steps) {
#pragma unroll
    for (int n = 0; n < Operands + Coordinates; ++n) at[n] += steps * axis.strides[n];
  }

  template <class Call> FK_INLINE Place moved(const Call& call, u64 n, u32 begin, u32 end, int outermost) const {
    Place place = *this;
    if (const auto& plane = call.planes[outermost]; plane.is_used) {
      const i32 outer = mul_hi(2 * u32(n), plane.magic) >> plane.shift, inner = u32(n) - outer * plane.length;
#pragma unroll
      for (int k = 0; k < Operands + Coordinates; ++k) {
        place.at[k] = advance(advance(at[k], inner, plane.strides[k].inner), outer, plane.strides[k].outer);
      }
      return place;
    }
#pragma unroll 1
    for (u32 axis = begin; axis < end; ++axis) {
      const u64 quotient = mul_hi(2 * n, call.axes[axis].magic) >> u32(call.axes[axis].shift);
      place.move(call.axes[axis], n - quotient * call.axes[axis].length);
      n = quotient;
    }
    place.move(call.axes[outermost], n);
    return place;
  }
};

template <class Call> FK_INLINE auto place_of_slot(const Call& call, u64 slot) {
  Place<Call::operands> origin = {};
#pragma unroll
  for (int n = 0; n < Call::operands; ++n) origin.at[n] = call.arrays[n].at;
  origin.at[Call::operands + LanesLeft] = call.lane_axis_length;
  return origin.moved(call, slot, 2, u32(call.slot_axes_end), 0);
}

template <class Call> FK_INLINE auto place_of_term(const Call& call, const Place<Call::operands>& slot, u64 term) {
  return slot.moved(call, term, u32(call.slot_axes_end), u32(call.term_axes_end), 1);
}

// A bit for each lane that has an element.
template <int Lanes, class Place> FK_INLINE u32 live_lanes(const Place& place) {
  const i64 left = place[LanesLeft];
  return left >= Lanes ? (1u << Lanes) - 1 : (1u << max(i32(left), 0)) - 1;
}

// A failure is one number, so that the least of several is that of the lowest index.
constexpr u64 no_failure = ~0ull;
constexpr int code_bits = 17;
FK_INLINE u64 failure_at(u64 index, u32 code) { return index << code_bits | code; }
FK_INLINE u32 code_of(u64 failure) { return u32(failure) & ((1u << code_bits) - 1); }

template <class Call> FK_INLINE void report(const Call& call, u64 index, u32 code) {
  asm volatile("red.global.min.u64 [%0], %1;" ::"l"(call.failure), "l"(failure_at(index, code)) : "memory");
}

}  // namespace fk
