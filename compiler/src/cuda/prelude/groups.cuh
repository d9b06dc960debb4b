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

  // Takes the terms of a thread's lanes, of which only the first `left` count.
  template <int Lanes> FK_INLINE void take_first(Reducer how, T (&terms)[Lanes], i32 left) {
    if (left < Lanes) {
      keep_branch();
#pragma unroll
      for (int lane = 0; lane < Lanes; ++lane) terms[lane] = lane < left ? terms[lane] : identity<T>(how);
    }
#pragma unroll
    for (int lane = 0; lane < Lanes; ++lane) take(how, terms[lane]);
  }

  FK_INLINE T total(Reducer how) const {
    T total = levels[0];
#pragma unroll
    for (int n = 1; n < Levels; ++n) total = combine(how, levels[n], total);
    return total;
  }
};

// Adjacent threads that share a task: part of a warp, a warp, or, with `Blocks`, a whole block.
// `rank` is this thread's number in the group. For `Resident` rows, a block may have any number of
// warps, and reductions are unrolled.
template <bool Blocks, bool Resident = false> struct Group {
  static constexpr bool may_fill_block = Blocks;
  static constexpr u32 most_warps = ResidentThreads / 32;
  u32 width_log2, width, rank;
  // Reductions take turns at two halves of shared memory, so that each needs only one barrier.
  mutable u32 half = 0;

  FK_INLINE explicit Group(u32 width_log2)
      : width_log2(width_log2), width(Resident && width_log2 > 5 ? blockDim.x : 1u << width_log2), rank(threadIdx.x & ((1u << width_log2) - 1)) {}

  // The mask of the group in its warp.
  FK_INLINE u32 members() const { return width >= 32 ? ~0u : ((1u << width) - 1) << (threadIdx.x - rank) % 32; }

  FK_INLINE u64 number() const { return Resident && width > 32 ? blockIdx.x : this_thread() >> width_log2; }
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

  template <class T> static FK_INLINE T unrolled(Reducer how, T value, u32 threads) {
#pragma unroll
    for (u32 distance = threads / 2; distance != 0; distance /= 2) value = with_partner(how, value, distance, ~0u);
    return value;
  }

  // Gives every member the combination of all their values.
  template <class T> FK_INLINE T reduce(Reducer how, T value) const {
    value = Resident && width > 32 ? unrolled(how, value, 32) : within_warp(how, value, min(width, 32u));
    if (!Blocks || width <= 32) return value;
    half ^= most_warps;
    T* const totals = reinterpret_cast<T*>(of_warp() + half);
    if (rank % 32 == 0) totals[rank / 32] = value;
    block_barrier();
    if (!Resident) return within_warp(how, totals[rank & (width / 32 - 1)], width / 32);
    return unrolled(how, rank % most_warps < width / 32 ? totals[rank % most_warps] : identity<T>(how), most_warps);
  }
};

}  // namespace fk
