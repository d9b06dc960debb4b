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
// `rank` is this thread's number in the group.
template <bool Blocks> struct Group {
  static constexpr bool may_fill_block = Blocks;
  static constexpr u32 most_warps = BlockThreads / 32;
  u32 width_log2, width, rank;
  // Reductions take turns at two halves of shared memory, so that each needs only one barrier.
  mutable u32 half = 0;

  FK_INLINE explicit Group(u32 width_log2) : width_log2(width_log2), width(1u << width_log2), rank(threadIdx.x & (width - 1)) {}

  // The mask of the group in its warp.
  FK_INLINE u32 members() const { return width >= 32 ? ~0u : ((1u << width) - 1) << (threadIdx.x - rank) % 32; }

  FK_INLINE u64 number() const { return this_thread() >> width_log2; }
  FK_INLINE u64 count() const { return all_threads() >> width_log2; }

  // A barrier, after which every member sees what the others have stored.
  FK_INLINE void sync() const {
    if (Blocks && width > 32) block_barrier();
    else if (width > 1) asm volatile("bar.warp.sync %0;" ::"r"(members()) : "memory");
  }

  static FK_INLINE u32 exchange(u32 bits, u32 distance, u32 mask) {
    asm volatile("shfl.sync.bfly.b32 %0, %0, %1, 31, %2;" : "+r"(bits) : "r"(distance), "r"(mask));
    return bits;
  }

  template <class T> static FK_INLINE T with_partner(Reducer how, T value, u32 distance, u32 mask) {
    const u64 bits = encode<T>(value);
    const u64 high = sizeof(T) == 8 ? exchange(u32(bits >> 32), distance, mask) : 0;
    return combine(how, value, decode<T, T>(high << 32 | exchange(u32(bits), distance, mask)));
  }

  // Combines the values of each run of `threads` threads, which is a power of two.
  template <class T> FK_INLINE T within_warp(Reducer how, T value, u32 threads) const {
#pragma unroll 1
    for (u32 distance = threads / 2; distance != 0; distance /= 2) value = with_partner(how, value, distance, members());
    return value;
  }

  static FK_INLINE u64* of_warp() {
    __shared__ u64 totals[2 * most_warps];
    return totals;
  }

  // Gives every member the combination of all their values.
  template <class T> FK_INLINE T reduce(Reducer how, T value) const {
    value = within_warp(how, value, min(width, 32u));
    if (!Blocks || width <= 32) return value;
    half ^= most_warps;
    T* const totals = reinterpret_cast<T*>(of_warp() + half);
    if (rank % 32 == 0) totals[rank / 32] = value;
    block_barrier();
    return within_warp(how, totals[rank & (width / 32 - 1)], width / 32);
  }
};

}  // namespace fk
