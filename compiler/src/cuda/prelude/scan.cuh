// A scan along a row, whose iterations a group takes one *step* at a time, with a few adjacent ones for each thread.
//
// Each thread first joins its own terms. The group makes those totals into the state with which each thread starts,
// and the threads then run the loop's body. A split row takes two phases: the first only publishes each part's total.

namespace fk {

// How a later term joins the state. With the last four, the term replaces the state if it compares so.
enum class Join { Add, Mul, Min, Max, And, Or, Xor, Greater, AtLeast, Less, AtMost };

// The iterations that are left to this group, in a scan whose first phase is `phase`.
struct Stretch {
  u64 start, end;

  template <int Loops> FK_INLINE Stretch(const Parts<Loops>& parts, u32 phase, u64 count, u32 step) {
    const u64 length = parts.is_split() ? (((count - 1) >> parts.share.log2) | (step - 1)) + 1 : count;
    start = parts.share.number * length;
    end = parts.runs(phase) || parts.runs(phase + 1) ? min(start + length, count) : 0;
  }
};

// One part of the loop's state. No join is assumed to commute: the earlier value is always on its left.
template <class T, Join How> struct Scan {
  // The state after the steps so far.
  T state;

  static FK_INLINE T identity() {
    if constexpr (How == Join::And) return T(~0ull);
    else if constexpr (How == Join::Or || How == Join::Xor) return T(0);
    else if constexpr (How >= Join::Greater) return fk::identity<T>(How < Join::Less ? Maximum : Minimum);
    else return fk::identity<T>(How == Join::Add ? Add : How == Join::Mul ? Mul : How == Join::Min ? Min : Max);
  }

  static FK_INLINE T join(T a, T b) {
    if constexpr (How == Join::And) return a & b;
    else if constexpr (How == Join::Or) return a | b;
    else if constexpr (How == Join::Xor) return a ^ b;
    else if constexpr (How >= Join::Greater) return (How == Join::Greater ? a < b : How == Join::AtLeast ? a <= b : How == Join::Less ? b < a : b <= a) ? b : a;
    else return How == Join::Add ? add(a, b) : How == Join::Mul ? mul(a, b) : How == Join::Min ? min(a, b) : max(a, b);
  }

  // Starts after the parts of the row that come before this group's or, in a later phase, after them all.
  template <class Threads, int Loops> FK_INLINE Scan(const Threads& group, const Parts<Loops>& parts, u32 phase, u32 reduction, T initial) {
    state = parts.phase == phase ? identity() : initial;
    const u32 earlier = parts.runs(phase) ? 0 : parts.runs(phase + 1) ? parts.share.number : 1u << parts.share.log2;
#pragma unroll 1
    for (u32 first = 0; first < earlier; first += group.width) {
      step(group, first + group.rank < earlier ? load<T, T, false>(parts.place(reduction, first + group.rank)) : identity());
    }
  }

  // Takes every thread's total, and returns the state before this thread's terms.
  template <class Threads> FK_INLINE T step(const Threads& group, T total) {
    T before = identity();
#pragma unroll 1
    for (u32 distance = 1; distance < min(group.width, 32u); distance *= 2) {
      const u64 bits = encode<T>(total), high = sizeof(T) == 8 ? group.exchange(u32(bits >> 32), distance, group.members()) : 0;
      const T other = decode<T, T>(high << 32 | group.exchange(u32(bits), distance, group.members()));
      if (group.rank & distance) before = join(other, before), total = join(other, total);
      else total = join(total, other);
    }
    __shared__ T of_warp[BlockThreads / 32];
    if (group.width > 32) {
      if (group.rank % 32 == 0) of_warp[group.rank / 32] = total;
      block_barrier();
    }
    T start = state;
#pragma unroll 1
    for (u32 warp = 0; warp * 32 < group.width; ++warp) {
      if (warp == group.rank / 32) start = state;
      state = join(state, group.width > 32 ? of_warp[warp] : total);
    }
    if (group.width > 32) block_barrier();
    return join(start, before);
  }
};

}  // namespace fk
