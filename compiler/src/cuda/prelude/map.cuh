// Runs the body `K` on each element. A thread takes `K::lanes` elements at a time.

namespace fk {

// What a thread holds of an operand of an elementwise body: a fragment, unless the body reaches it in memory.
template <class O, int Lanes, bool Vectors, bool InMemory = O::rank != 0 || O::is_shared> struct Argument : Fragment<O, Lanes, Vectors> {
  static constexpr bool is_loaded = O::is_read, is_stored = O::is_written;

  Argument() = default;

  FK_INLINE Argument(const O& operand) : Fragment<O, Lanes, Vectors>(operand) {}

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

  FK_INLINE O of_lane(int lane) const {
    O moved = this->operand;
    if (O::rank == 0) moved.address += lane * moved.step;
    return moved;
  }

  FK_INLINE O first(int lane) const { return of_lane(lane); }
  FK_INLINE void rotate() {}
};

// One operand at several positions, whose loads are all under way at once. Every lane has an element.
template <class Values, int Count> struct Batch {
  using O = decltype(Values::operand);
  Values at[Count];

  template <class Call> FK_INLINE void start_load(const Call& call, const Position<Call>& position, int n, bool exists = true) {
    at[n].operand = {call, position};
    if (Values::is_loaded && Values::has_vectors && exists & ((at[n].operand.flags & Packed) != 0)) at[n].vector.template load<false>(at[n].operand.address);
  }

  // `otherwise` loads an input that is neither a vector nor an immediate.
  template <class Otherwise> FK_INLINE Values& loaded(int n, Otherwise otherwise) {
    if constexpr (O::is_index) {
      at[n].finish_load(Values::all);
    } else if constexpr (Values::is_loaded) {
      if (at[n].operand.flags & Packed) Values::has_vectors ? at[n].unpack() : at[n].finish_load(Values::all);
      else if (keep_branch(), !otherwise()) at[n].repeat_immediate();
    }
    return at[n];
  }

  FK_INLINE Values& loaded(int n) { return loaded(n, [] { return false; }); }

  // For a dense entry, whose lanes may pass the end of the first axis, and so start the next line.
  template <class Call> FK_INLINE Values& loaded(const Call& call, int n, u32 task) {
    O& input = at[n].operand;
    auto& values = at[n].values;
    // As a constant, it shows which of a stencil's lanes have the same neighbours.
    if (O::role == LastIndex) input.step = 1;
    return loaded(n, [&] {
      if (O::role != In || O::components != 1 || input.is_immediate()) return false;
      const u32 left = (Position<Call>::quotient(call.axes[0], task) + 1) * call.axes[0].length - task;
      if (left >= Values::count) {
#pragma unroll
        for (int lane = 0; lane < Values::count; ++lane) values[lane] = input.read(input.address_of(lane, 0));
        return true;
      }
#pragma unroll 1
      for (u32 lane = 0; lane < Values::count; ++lane, input.address += input.step) {
        if (lane == left) input.address += call.axes[1].strides[set_of(call, O::column)] - call.axes[0].length * input.step;
        values[0] = input.read(input.address);
        at[n].rotate();
      }
      return true;
    });
  }

  // Stores an output that is known to be `Packed`.
  FK_INLINE void store(int n, u32 lanes = Values::all) {
    if constexpr (Values::is_stored && Values::has_vectors) {
      if (lanes == Values::all) return at[n].template store_as<typename Values::Mem>();
    }
    if constexpr (Values::is_stored) at[n].store(lanes);
  }
};

// Runs the body on the `live` lanes, and returns those that have results.
//
// Without a branch for each lane, their instructions can be interleaved. So a body that `checks_ahead` first tests all
// the lanes, and then runs without its checks. Only if some lane fails, or is dead, do they take turns in a loop.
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
#pragma unroll
      for (int lane = 0; lane < K::lanes; ++lane) K::template body<false>(call, index(lane), arguments.of_lane(lane)...);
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
  ((A::is_loaded ? arguments.start_load(live) : void()), ...);
  ((A::is_loaded ? arguments.finish_load(live) : void()), ...);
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

// A task is one element here. A thread takes `K::batch` runs of `K::lanes` elements.
template <class K, class Call, class... B> FK_INLINE void dense_batch(const Call& call, B... batches) {
  constexpr u32 stride = BlockThreads * K::lanes;
  const u32 first = blockIdx.x * (K::batch * stride) + threadIdx.x * K::lanes;
  if (first >= u32(call.tasks)) return;
  const auto exists = [&](int n) { return n == 0 || first + n * stride < u32(call.tasks); };
  const auto task = [&](int n) { return first + n * stride; };
  Position<Call> positions[K::batch];
#pragma unroll
  for (int n = 0; n < K::batch; ++n) positions[n] = Position<Call>::of_dense_task(call, task(n)), (batches.start_load(call, positions[n], n, exists(n)), ...);
#pragma unroll
  for (int n = 0; n < K::batch; ++n) {
    if (!exists(n)) return;
    const u32 results = run_lanes<K>(call, positions[n], (1u << K::lanes) - 1, batches.loaded(call, n, task(n))...);
    (batches.store(n, results), ...);
  }
}

template <class K, class Call, class... O> FK_INLINE void dense_tasks(const Call& call, List<O...>) {
  dense_batch<K>(call, Batch<Argument<O, K::lanes, true>, K::batch>()...);
}

// For at most two axes, where every lane has an element, and every array is `Packed` or is an input that is broadcast.
template <class K, class Call> FK_INLINE void run_dense(const Call& call) { dense_tasks<K>(call, typename K::Operands()); }

}  // namespace fk
