// Which scalars of a resident row a thread holds, and accesses that skip the slots which have none.

namespace fk {

// A mask has a bit for each of a thread's slots. ptxas moves seven bits to predicates in one instruction.
// That needs plain tests of one bit, some of which nvcc would turn into comparisons.
FK_INLINE u32 masked(u32 bits, u32 mask) {
  asm("and.b32 %0, %1, %2;" : "=r"(bits) : "r"(bits), "r"(mask));
  return bits;
}

FK_INLINE bool is_live(u32 mask, int slot) { return masked(mask, 1u << slot) != 0; }

// The slot that has one scalar of a row. The mask is empty in every thread but one.
struct OneSlot { u32 mask; };

// Accesses of `Bytes` that happen unless `test` is zero. A predicate costs nvcc far less time than a branch does.
#define FK_IF(test, access) "{ .reg .pred p; setp.ne.u32 p, " test ", 0; @p " access "; }"
#define FK_LOAD_IF(number, access, ...) \
  if constexpr (ReadOnly) asm volatile(FK_IF(number, "ld.global.nc." access) : __VA_ARGS__ : "l"(at), "r"(test)); \
  else asm volatile(FK_IF(number, "ld.global." access) : __VA_ARGS__ : "l"(at), "r"(test) : "memory")
#define FK_STORE_IF(access, ...) asm volatile(FK_IF("%1", "st.global." access) ::"l"(at), "r"(test), __VA_ARGS__ : "memory")

template <int Bytes, bool ReadOnly> FK_INLINE void load_words_if(u32 test, u64 at, u32* r) {
  if constexpr (Bytes == 16) { FK_LOAD_IF("%5", "v4.u32 {%0, %1, %2, %3}, [%4]", "+r"(r[0]), "+r"(r[1]), "+r"(r[2]), "+r"(r[3])); }
  else if constexpr (Bytes == 8) { FK_LOAD_IF("%3", "v2.u32 {%0, %1}, [%2]", "+r"(r[0]), "+r"(r[1])); }
  else if constexpr (Bytes == 4) { FK_LOAD_IF("%2", "u32 %0, [%1]", "+r"(r[0])); }
  else if constexpr (Bytes == 2) { FK_LOAD_IF("%2", "u16 %0, [%1]", "+r"(r[0])); }
  else { FK_LOAD_IF("%2", "u8 %0, [%1]", "+r"(r[0])); }
}

template <int Bytes> FK_INLINE void store_words_if(u32 test, u64 at, const u32* r) {
  if constexpr (Bytes == 16) FK_STORE_IF("v4.u32 [%0], {%2, %3, %4, %5}", "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]));
  else if constexpr (Bytes == 8) FK_STORE_IF("v2.u32 [%0], {%2, %3}", "r"(r[0]), "r"(r[1]));
  else if constexpr (Bytes == 4) FK_STORE_IF("u32 [%0], %2", "r"(r[0]));
  else if constexpr (Bytes == 2) FK_STORE_IF("u16 [%0], %2", "r"(r[0]));
  else FK_STORE_IF("u8 [%0], %2", "r"(r[0]));
}

// Combines the term of a live slot into the total. With a branch, nvcc would move all the term's work under that.
template <class T> FK_INLINE void take_if(u32 mask, int slot, Reducer how, T& total, T term, bool guard) {
  const T more = combine(how, total, term);
  total = is_live(mask, slot) & guard ? more : total;
}

template <class T> FK_INLINE void take_if(u32 mask, int slot, Reducer how, T& total, T term) {
  if constexpr (same<T, f32>) {
    if (how == Add) asm(FK_IF("%2", "add.rn.f32 %0, %0, %1") : "+f"(total) : "f"(term), "r"(masked(mask, 1u << slot)));
    if (how == Add) return;
  }
  take_if(mask, slot, how, total, term, true);
}

// The scalars of a row that one thread holds. Slot `step * Lanes + lane` is one of them.
//
// A warp takes a run of the row. Each thread's lanes are adjacent, so as to move as a vector, or, if the row's length
// is no multiple of a vector, `lane_span` apart, so that adjacent threads access adjacent scalars.
template <int Lanes, int Steps> struct RowSlots {
  static constexpr int count = Lanes * Steps;
  static constexpr u32 lanes_log2 = (Lanes > 1) + (Lanes > 2) + (Lanes > 4) + (Lanes > 8);
  // The index of the first slot.
  u64 start;
  // The distances between lanes and between steps.
  u32 span, stride;
  // Lanes lie in runs of `run`, which start `1 << gap_log2` apart.
  u32 run, gap_log2;
  // A bound on the scalars from `start` on, which is zero in a block that only combines totals.
  u32 most;

  template <class Call> FK_INLINE RowSlots(const Call& call, u64 part_start, bool is_idle) : span(call.lane_span), run(span == 1 ? Lanes : 1) {
    const u32 warp_log2 = min(u32(call.width_log2), 5u);
    start = pinned(part_start + (threadIdx.x / 32 * (32 * count) + threadIdx.x % 32 * run));
    stride = Lanes << warp_log2, gap_log2 = warp_log2 + (span == 1 ? lanes_log2 : 0), most = is_idle ? 0 : 32 * count;
  }

  FK_INLINE u64 index(int step, int lane) const { return start + (step * stride + lane * span); }

  // The mask of the slots that are among the first `length` scalars of the row.
  FK_INLINE u32 live(u64 length) const {
    const u32 left = length <= start ? 0 : u32(min(length - start, u64(most))), runs = left >> gap_log2;
    u32 above;
    asm("shl.b32 %0, 1, %1;" : "=r"(above) : "r"(runs * run + min(left - (runs << gap_log2), run)));
    return above - 1;
  }

  FK_INLINE OneSlot at(u64 index) const { return {live(index) ^ live(index + 1)}; }
};

}  // namespace fk
