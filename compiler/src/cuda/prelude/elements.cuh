// Runs a body on each element. A thread takes `K::lanes` consecutive elements at a time.

namespace fk {

// Reads the inputs and runs the body. Gives the lanes that have results.
template <class K, class Place, class... P>
FK_INLINE u32 evaluate(const typename K::Call& call, const Place& place, P&... packs) {
  u32 live = live_lanes<K::lanes>(place);
  ((packs.operand.reads ? packs.request(live) : void()), ...);
  ((packs.operand.reads ? packs.receive(live) : void()), ...);
#pragma unroll
  for (int lane = 0; lane < K::lanes; ++lane) {
    // Without a branch for each lane, their instructions can be interleaved.
    if (K::harmless || live >> lane & 1) {
      const u64 index = place[RowMajorIndex] + lane * call.lane_index_step;
      if (const u32 code = K::body(call, index, packs.values + lane * packs.components...)) {
        report(call, index, code);
        live &= ~(1u << lane);
      }
    }
  }
  return live;
}

template <class K, class Place, class... P>
FK_INLINE void map_at(const typename K::Call& call, const Place& place, P... packs) {
  const u32 live = evaluate<K>(call, place, packs...);
  ((packs.operand.role != In ? packs.store(live) : void()), ...);
}

template <class K, bool Vectors, class... O> FK_INLINE void map(const typename K::Call& call, List<O...>) {
#pragma unroll 1
  for (u64 slot = this_thread(); slot < call.slots; slot += all_threads()) {
    const auto place = place_of_slot(call, slot);
    map_at<K>(call, place, Pack<O, K::lanes, Vectors>(O(call, place))...);
  }
}

}  // namespace fk
