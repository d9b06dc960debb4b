// Sorts a list of 64-bit keys by some of their bits, and moves the empty slots to its end. Equal keys keep their order.
//
// It is a radix sort, in which each block has a tile of the list. A pass over one digit takes two steps: the blocks
// count their own digits, and then move their keys to the other list. One launch can take several steps only with one block.

namespace fk {

constexpr u64 empty_slot = ~0ull;
constexpr u32 digits = 1 << DigitBits, sorting_warps = BlockThreads / 32;
static_assert(digits == BlockThreads, "each thread looks after one digit");

FK_INLINE u32 ballot(bool vote) {
  u32 votes;
  asm volatile("{ .reg .pred vote; setp.ne.u32 vote, %1, 0; vote.sync.ballot.b32 %0, vote, -1; }" : "=r"(votes) : "r"(u32(vote)));
  return votes;
}

// One block's part of one pass.
struct RadixPass {
  u64 from, to, counts;
  u32 start, end, shift;
  // A number for each warp and digit, in shared memory.
  u32 (*table)[digits];

  FK_INLINE u64 key_at(u32 slot) const { return slot < end ? load<u64, u64, false>(from + 8ull * slot) : empty_slot; }
  FK_INLINE u32 digit_of(u64 key) const { return u32(key >> shift) % digits; }
  FK_INLINE u64 count_address(u32 block) const { return counts + 4 * (block * digits + threadIdx.x); }

  FK_INLINE void count() const {
    table[0][threadIdx.x] = 0;
    block_barrier();
#pragma unroll 1
    for (u32 slot = start + threadIdx.x; slot < end; slot += BlockThreads) {
      if (const u64 key = key_at(slot); key != empty_slot) atomic<Add>(shared_address(table) + 4 * digit_of(key), 1u);
    }
    block_barrier();
    store<u32>(count_address(blockIdx.x), table[0][threadIdx.x]);
  }

  // Where this block's first key with this thread's digit goes. It also gives the number of all keys.
  FK_INLINE u32 first_place(u32& keys) const {
    u32 place = 0, total = 0;
#pragma unroll 1
    for (u32 first = 0; first < gridDim.x; first += CountBatch) {
      u32 own[CountBatch];
#pragma unroll
      for (u32 n = 0; n < CountBatch; ++n) own[n] = load<u32, u32, false>(count_address(first) + 4 * digits * n);
#pragma unroll
      for (u32 n = 0; n < CountBatch; ++n) total += first + n < gridDim.x ? own[n] : 0, place += first + n < blockIdx.x ? own[n] : 0;
    }
#pragma unroll
    for (u32 distance = 1; distance < 32; distance *= 2) {
      const u32 other = Group<true>::exchange(total, distance, ~0u);
      total += other, place += threadIdx.x & distance ? other : 0;
    }
    if (threadIdx.x % 32 == 0) table[0][threadIdx.x / 32] = total;
    block_barrier();
    keys = 0;
#pragma unroll
    for (u32 warp = 0; warp < sorting_warps; ++warp) keys += table[0][warp], place += warp < threadIdx.x / 32 ? table[0][warp] : 0;
    return place;
  }

  FK_INLINE void move() const {
    u64 next = key_at(start + threadIdx.x);
    u32 keys, place = first_place(keys);
#pragma unroll 1
    for (u32 slot = start + threadIdx.x; slot - threadIdx.x < end; slot += BlockThreads) {
      const u64 key = next;
      next = key_at(slot + BlockThreads);
      // The threads of this warp whose keys have the same digit.
      u32 digit = digit_of(key), peers = ballot(key != empty_slot);
#pragma unroll
      for (int bit = 0; bit < DigitBits; ++bit) peers &= ballot(digit >> bit & 1) ^ (digit >> bit & 1 ? 0 : ~0u);
      const u32 rank = count_ones(peers & low_bits(threadIdx.x % 32));
      u32& of_peers = table[threadIdx.x / 32][digit];

      block_barrier();
#pragma unroll
      for (u32 warp = 0; warp < sorting_warps; ++warp) table[warp][threadIdx.x] = 0;
      block_barrier();
      if (key != empty_slot && rank == 0) of_peers = count_ones(peers);
      block_barrier();
#pragma unroll
      for (u32 warp = 0; warp < sorting_warps; ++warp) {
        const u32 count = table[warp][threadIdx.x];
        table[warp][threadIdx.x] = place, place += count;
      }
      block_barrier();
      if (key != empty_slot) store<u64>(to + 8ull * (of_peers + rank), key);
      if (slot >= keys && slot < end) store<u64>(to + 8ull * slot, empty_slot);
    }
  }
};

template <class Call> FK_INLINE void run_sort(const Call& call) {
  __shared__ u32 table[sorting_warps][digits];
  const u32 start = blockIdx.x * u32(call.words[TileSlots]), end = min(start + u32(call.words[TileSlots]), u32(call.tasks));
#pragma unroll 1
  for (u32 step = call.words[FirstStep]; step <= u32(call.words[LastStep]); ++step) {
    const u64 given = call.addresses[0], spare = call.words[SpareKeys];
    const u32 number = step / 2, shift = u32(call.words[LowestBit]) + number * DigitBits;
    const RadixPass pass = {number % 2 ? spare : given, number % 2 ? given : spare, call.words[DigitCounts], start, end, shift, table};
    step % 2 == 0 ? pass.count() : pass.move();
    block_barrier();
  }
}

}  // namespace fk
