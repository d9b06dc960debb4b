// Reductions, within a thread and across a group of threads. Their order is fixed.

namespace fk {

// A running total in levels, each of which takes 32 results of the one below, so that its rounding
// error grows slowly with its length.
template <class T, int Levels> struct Accumulator {
  T levels[Levels];

  Accumulator() = default;

  FK_INLINE explicit Accumulator(Reducer how) {
#pragma unroll
    for (int n = 0; n < Levels; ++n) levels[n] = identity<T>(how);
  }

  FK_INLINE void take(Reducer how, T term) { levels[0] = combine(how, levels[0], term); }

  // Call it after each step. It moves each level that is full into the next.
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

// Adjacent threads that share a task: part of a warp, a warp, or, with `Blocks`, a whole block.
// `rank` is this thread's number in the group, and `members` the mask of the group in its warp.
template <bool Blocks> struct Group {
  static constexpr bool may_fill_block = Blocks;
  u32 width_log2, width, rank, members;

  FK_INLINE explicit Group(u32 width_log2)
      : width_log2(width_log2), width(1u << width_log2), rank(threadIdx.x & (width - 1)),
        members(width >= 32 ? ~0u : ((1u << width) - 1) << (threadIdx.x - rank) % 32) {}

  FK_INLINE u64 number() const { return this_thread() >> width_log2; }
  FK_INLINE u64 count() const { return all_threads() >> width_log2; }

  // A barrier, after which every member sees what the others have stored.
  FK_INLINE void sync() const {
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
      __shared__ T of_warp[BlockThreads / 32];
      if (width > 32) {
        sync();
        if (rank % 32 == 0) of_warp[rank / 32] = value;
        sync();
        value = of_warp[0];
#pragma unroll 1
        for (u32 warp = 1; warp < width / 32; ++warp) value = combine(how, value, of_warp[warp]);
      }
    }
    return value;
  }
};

}  // namespace fk
