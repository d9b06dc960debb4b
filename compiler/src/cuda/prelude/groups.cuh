// Reductions, within a thread and across a group of threads. Their order is fixed.

namespace fk {

// A running total in levels of 32 steps each, so that its error grows slowly with its length.
template <class T, int Levels> struct Running {
  T levels[Levels];

  FK_INLINE void start(Reducer how) {
#pragma unroll
    for (int n = 0; n < Levels; ++n) levels[n] = identity<T>(how);
  }

  FK_INLINE void take(Reducer how, T term) { levels[0] = combine(how, levels[0], term); }

  FK_INLINE void carry(Reducer how, u32 steps) {
#pragma unroll
    for (int n = 1; n < Levels; ++n) {
      if (steps % (1u << 5 * n) != 0) return;
      levels[n] = combine(how, levels[n], levels[n - 1]);
      levels[n - 1] = identity<T>(how);
    }
  }

  FK_INLINE T total(Reducer how) const {
    T total = levels[0];
#pragma unroll
    for (int n = 1; n < Levels; ++n) total = combine(how, levels[n], total);
    return total;
  }
};

// Adjacent threads that share a slot: part of a warp, a warp, or, with `Blocks`, a whole block.
template <bool Blocks> struct Group {
  u32 width_log2, width, lane, members;

  FK_INLINE explicit Group(u32 width_log2)
      : width_log2(width_log2), width(1u << width_log2), lane(threadIdx.x & (width - 1)),
        members(width >= 32 ? ~0u : ((1u << width) - 1) << (threadIdx.x - lane) % 32) {}

  FK_INLINE u64 number() const { return this_thread() >> width_log2; }
  FK_INLINE u64 count() const { return all_threads() >> width_log2; }

  // Lets every member see what the others have stored.
  FK_INLINE void wait() const {
    if (Blocks && width > 32) asm volatile("barrier.sync 0;" ::: "memory");
    else if (width > 1) asm volatile("bar.warp.sync %0;" ::"r"(members) : "memory");
  }

  FK_INLINE u32 exchange(u32 bits, u32 distance) const {
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, %2;" : "+r"(bits) : "r"(distance), "r"(members));
    return bits;
  }

  // Gives every member the combination of all their values.
  template <class T> FK_INLINE T reduce(Reducer how, T value) const {
#pragma unroll 1
    for (u32 distance = min(width, 32u) / 2; distance != 0; distance /= 2) {
      const u64 bits = encode<T>(value);
      const u64 high = sizeof(T) == 8 ? exchange(u32(bits >> 32), distance) : 0;
      value = combine(how, value, decode<T, T>(high << 32 | exchange(u32(bits), distance)));
    }
    if constexpr (Blocks) {
      __shared__ T of_warp[8];
      if (width > 32) {
        wait();
        if (lane % 32 == 0) of_warp[lane / 32] = value;
        wait();
        value = of_warp[0];
#pragma unroll 1
        for (u32 warp = 1; warp < width / 32; ++warp) value = combine(how, value, of_warp[warp]);
      }
    }
    return value;
  }
};

}  // namespace fk
