// Runs the body `K` on each element. A thread takes `K::lanes` elements at a time.

namespace fk {

// What a thread holds of an operand of an elementwise body: a fragment, unless the body reaches it in memory.
template <class O, int Lanes, bool Vectors, bool InMemory = O::rank != 0 || O::is_shared> struct Argument : Fragment<O, Lanes, Vectors> {
  static constexpr bool is_loaded = O::is_read, is_stored = O::is_written;
  static constexpr bool defers_scalars = is_loaded && is_half<typename O::Mem> && !O::type_varies && O::components == 1;
  u32 scalars[Lanes];

  Argument() = default;

  FK_INLINE Argument(const O& operand) : Fragment<O, Lanes, Vectors>(operand) {}

  // As `start_load` and `finish_load`, but narrow scalars are loaded in the first step too. Widening one waits for it.
  FK_INLINE void start_loads(u32 mask) {
    if constexpr (defers_scalars) {
      const O& input = this->operand;
      if (this->is_vector(mask) || input.is_immediate()) return this->start_load(mask);
      if (!(input.flags & Present)) mask = 0;
#pragma unroll
      for (int n = 0; n < Lanes; ++n) scalars[n] = mask >> n & 1 ? load<u32, u16, O::read_only>(input.address_of(n, 0)) : 0;
    } else if constexpr (is_loaded) {
      this->start_load(mask);
    }
  }

  FK_INLINE void finish_loads(u32 mask) {
    if constexpr (defers_scalars) {
      if (this->is_vector(mask)) return this->unpack();
      if (this->operand.is_immediate()) return this->repeat_immediate();
#pragma unroll
      for (int n = 0; n < Lanes; ++n) this->values[n] = decode<typename O::Reg, typename O::Mem>(scalars[n]);
    } else if constexpr (is_loaded) {
      this->finish_load(mask);
    }
  }

  FK_INLINE typename O::Reg* of_lane(int lane) { return this->values + lane * O::components; }

  // For a loop over the lanes, which rotates them. Coordinates are computed anew, so that nvcc need not keep them all.
  FK_INLINE typename O::Reg* first(int lane) {
    if constexpr (O::is_index) this->values[0] = this->operand.address_of(lane, 0);
    return this->values;
  }

  FK_INLINE void rotate() {
    if constexpr (!O::is_index) rotate_left<O::components>(this->values);
  }
};

template <class O, int Lanes, bool Vectors> struct Argument<O, Lanes, Vectors, true> : Fragment<O, 1, false> {
  static constexpr bool is_loaded = false, is_stored = false;

  Argument() = default;

  FK_INLINE Argument(const O& operand) : Fragment<O, 1, false>(operand) {}

  FK_INLINE void start_loads(u32) {}
  FK_INLINE void finish_loads(u32) {}

  FK_INLINE O of_lane(int lane) const {
    O moved = this->operand;
    if (O::rank == 0) moved.address += lane * moved.step;
    return moved;
  }

  FK_INLINE O first(int lane) const { return of_lane(lane); }
  FK_INLINE void rotate() {}
};

// The lanes that have an element, if so many are left from the first on.
template <int Lanes> FK_INLINE u32 first_lanes(i32 left) { return (1u << min(left, Lanes)) - 1; }

// Runs the body on the `live` lanes, and returns those that have results.
//
// Without a branch for each lane, their instructions can be interleaved. So a body that `checks_ahead` first tests all the
// lanes, then makes their loads, and then runs without its checks. Only if some lane fails, or is dead, do they take turns in a loop.
template <class K, class Call, class... A> FK_INLINE u32 run_lanes(const Call& call, const Position<Call>& position, u32 live, A&... arguments) {
  constexpr u32 all = (1u << K::lanes) - 1;
  const auto index = [&](int lane) { return position[RowMajorIndex] + lane * call.lane_index_step; };
  u32 results = live;
  const auto run = [&](int lane, auto... own) {
    if (const u32 code = K::template body<true>(call, index(lane), own...)) {
      report(call, index(lane), code);
      results &= ~(1u << lane);
    }
  };
  if constexpr (K::checks_ahead && K::lanes > 1) {
    bool passes = live == all;
#pragma unroll
    for (int lane = 0; lane < K::lanes; ++lane) passes = passes && K::passes(call, index(lane), arguments.of_lane(lane)...);
    if (passes) {
      typename K::Fetched fetched[K::lanes];
#pragma unroll
      for (int lane = 0; lane < K::lanes; ++lane) fetched[lane] = K::fetch(call, index(lane), arguments.of_lane(lane)...);
#pragma unroll
      for (int lane = 0; lane < K::lanes; ++lane) K::template body<false>(call, index(lane), arguments.of_lane(lane)..., fetched[lane]);
      return all;
    }
#pragma unroll 1
    for (int lane = 0; lane < K::lanes; ++lane) {
      if (live >> lane & 1) run(lane, arguments.first(lane)...);
      (arguments.rotate(), ...);
    }
  } else {
#pragma unroll
    for (int lane = 0; lane < K::lanes; ++lane) {
      if (!K::is_speculatable && !(live >> lane & 1)) break;
      run(lane, arguments.of_lane(lane)...);
    }
  }
  return results;
}

// Loads the inputs and runs the body. Returns the lanes that have results.
template <class K, class Call, class... A> FK_INLINE u32 evaluate(const Call& call, const Position<Call>& position, A&... arguments) {
  const u32 live = position.live_lanes(call, K::lanes);
  (arguments.start_loads(live), ...);
  (arguments.finish_loads(live), ...);
  return run_lanes<K>(call, position, live, arguments...);
}

template <class K, class Call, class... A> FK_INLINE void map_at(const Call& call, const Position<Call>& position, A... arguments) {
  const u32 live = evaluate<K>(call, position, arguments...);
  ((A::is_stored ? arguments.store(live) : void()), ...);
}

template <class K, class Call, class... O> FK_INLINE void map_task(const Call& call, u64 task, List<O...>) {
  const auto position = Position<Call>::template of_task<true>(call, task);
  map_at<K>(call, position, Argument<O, K::lanes, K::uses_vectors>(O(call, position))...);
}

// A thread has one task. Around a loop, nvcc would keep much of the parameter in registers.
template <class K, class Call> FK_INLINE void run_map(const Call& call) {
  if (this_thread() < call.tasks) map_task<K>(call, this_thread(), typename K::Operands());
}

}  // namespace fk
