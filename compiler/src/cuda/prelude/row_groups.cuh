// The group of threads that holds a resident row. It is the first axis of its block: part of a warp, or any number of warps.

namespace fk {

// It is a selection, since nvcc would move all the term's work under a branch.
template <class T> FK_INLINE void take_if(bool is_live, Reducer how, T& total, T term) {
  const T more = combine(how, total, term);
  total = is_live ? more : total;
}

// A thread's result of one reduction.
template <Reducer How, class T> struct Total {
  T& value;

  FK_INLINE void with_partner(u32 distance, u32 mask) const { value = Group<true>::with_partner(How, value, distance, mask); }

  // These pass it through shared memory. `load` gives the identity for a warp that does not exist.
  FK_INLINE void store(u32 at) const {
    if constexpr (sizeof(T) == 8) asm volatile("st.shared.b64 [%0], %1;" ::"r"(at), "l"(encode<T>(value)) : "memory");
    else asm volatile("st.shared.b32 [%0], %1;" ::"r"(at), "r"(u32(encode<T>(value))) : "memory");
  }

  FK_INLINE void load(u32 at, bool exists) const {
    u64 wide = encode<T>(identity<T>(How));
    u32 bits = u32(wide);
    if (exists && sizeof(T) == 8) asm volatile("ld.shared.b64 %0, [%1];" : "=l"(wide) : "r"(at) : "memory");
    if (exists && sizeof(T) != 8) asm volatile("ld.shared.b32 %0, [%1];" : "=r"(bits) : "r"(at) : "memory");
    value = decode<T, T>(sizeof(T) == 8 ? wide : bits);
  }
};

// No loop has more than `Most` reductions.
template <int Most> struct RowGroup {
  static constexpr u32 most_warps = ResidentThreads / 32, list_bytes = 8 * most_warps;
  const u32 rank = threadIdx.x, width = blockDim.x;
  // Shared memory has a list of the warps' totals for each reduction. These are the places that this thread stores and loads.
  u32 stored, loaded;
  // Loops take turns at two sets of lists, so that each needs only one barrier.
  mutable u32 turn = 0;

  FK_INLINE RowGroup() {
    __shared__ u64 lists[2 * Most * most_warps];
    const u32 at = shared_address(lists);
    stored = pinned(at + rank / 32 * 8), loaded = pinned(at + rank % most_warps * 8);
  }

  FK_INLINE u64 number() const { return u64(blockIdx.x) * blockDim.y + threadIdx.y; }

  // The mask of a group of at most 32 threads in its warp.
  FK_INLINE u32 members() const { return low_bits(width) << threadIdx.y * width % 32; }

  // A barrier, after which every member sees what the others have stored.
  FK_INLINE void sync() const {
    if (width > 32) block_barrier();
    else if (width > 1) asm volatile("bar.warp.sync %0;" ::"r"(members()) : "memory");
  }

  // Gives every member the combination of all their totals, for each reduction.
  template <class... T> FK_INLINE void reduce_each(T... totals) const {
    turn ^= Most;
    if (width < 32) {
#pragma unroll 1
      for (u32 distance = width / 2; distance != 0; distance /= 2) (totals.with_partner(distance, members()), ...);
      return;
    }
#pragma unroll
    for (u32 distance = 16; distance != 0; distance /= 2) (totals.with_partner(distance, ~0u), ...);
    if (width == 32) return;
    u32 n = turn;
    if (rank % 32 == 0) (totals.store(stored + n++ * list_bytes), ...);
    asm volatile("bar.sync 0;" ::: "memory");
    n = turn;
    (totals.load(loaded + n++ * list_bytes, rank % most_warps < width / 32), ...);
#pragma unroll
    for (u32 distance = most_warps / 2; distance != 0; distance /= 2) (totals.with_partner(distance, ~0u), ...);
  }
};

}  // namespace fk
