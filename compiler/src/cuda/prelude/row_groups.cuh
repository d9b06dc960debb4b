// The group of threads that holds a resident row. It is the first axis of its block: part of a warp, or any number of warps.

namespace fk {

// A thread's result of one reduction.
template <Reducer How, class T> struct Total {
  T& value;

  FK_INLINE void with_partner(u32 distance, u32 mask) const { value = Group<true>::with_partner(How, value, distance, mask); }

  // A whole warp combines its two halves, then the values within each half, and then makes sure that both have the result.
  FK_INLINE void across_halves() const { with_partner(16, ~0u); }
  FK_INLINE void within_half(u32 distance) const { with_partner(distance, ~0u); }
  FK_INLINE void share() const {}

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

// Its results of two like reductions. Each half of a warp finishes one of them, in `value`.
template <Reducer How, class T> struct Pair : Total<How, T> {
  T& second;

  FK_INLINE Pair(T& first, T& second) : Total<How, T>{first}, second(second) {}

  FK_INLINE void with_partner(u32 distance, u32 mask) const {
    Total<How, T>::with_partner(distance, mask), Total<How, T>{second}.with_partner(distance, mask);
  }

  static FK_INLINE T from_other_half(T value) {
    const u64 bits = encode<T>(value), high = sizeof(T) == 8 ? Group<true>::exchange(u32(bits >> 32), 16, ~0u) : 0;
    return decode<T, T>(high << 32 | Group<true>::exchange(u32(bits), 16, ~0u));
  }

  FK_INLINE void across_halves() const {
    const bool is_upper = threadIdx.x & 16;
    this->value = combine(How, is_upper ? second : this->value, from_other_half(is_upper ? this->value : second));
  }

  FK_INLINE void share() const {
    const T own = this->value, other = from_other_half(own);
    const bool is_upper = threadIdx.x & 16;
    this->value = is_upper ? other : own, second = is_upper ? own : other;
  }
};

// No loop has more than `Most` reductions.
template <int Most> struct RowGroup {
  static constexpr u32 most_warps = ResidentThreads / 32, list_bytes = 8 * 32;
  static_assert(most_warps == 16);
  const u32 rank = threadIdx.x, width = blockDim.x;
  // Shared memory has a list for each reduction, with the totals of each half of each warp. These are the places that this thread stores and loads.
  u32 stored, loaded;
  // Loops take turns at two sets of lists, so that each needs only one barrier.
  mutable u32 turn = 0;

  FK_INLINE RowGroup() {
    __shared__ u64 lists[2 * Most * 32];
    const u32 at = shared_address(lists);
    stored = pinned(at + ((rank & 16) + rank / 32) * 8), loaded = pinned(at + rank % 32 * 8);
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
    if (width < 32) {
#pragma unroll 1
      for (u32 distance = width / 2; distance != 0; distance /= 2) (totals.with_partner(distance, members()), ...);
      return;
    }
    (totals.across_halves(), ...);
#pragma unroll
    for (u32 distance = 8; distance != 0; distance /= 2) (totals.within_half(distance), ...);
    if (width > 32) {
      u32 n = turn ^= Most * list_bytes;
      if (rank % 16 == 0) ((totals.store(stored + n), n += list_bytes), ...);
      asm volatile("bar.sync 0;" ::: "memory");
      n = turn;
      ((totals.load(loaded + n, rank % 16 < width / 32), n += list_bytes), ...);
#pragma unroll
      for (u32 distance = 8; distance != 0; distance /= 2) (totals.within_half(distance), ...);
    }
    (totals.share(), ...);
  }
};

}  // namespace fk
