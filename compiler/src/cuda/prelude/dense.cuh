// Runs an elementwise body or its gradient on at most two axes, where every array is `Packed` or is an input that is broadcast.
//
// A task is one element here, and the tasks are whole lines. A thread has `K::lanes` adjacent tasks, which may pass from one
// line to the next. Its terms lie `call.tasks` elements apart, so its lanes stay in their columns, and a broadcast line that is
// not `Packed` is gathered only once. Only the array's last vector may lack some elements.
//
// An output with `Reduces` is a partial sum in the workspace, to which the thread adds its totals after every 32 terms.

namespace fk {

// A thread's operand, and what it keeps of that from term to term: an input's vector, or an output's totals.
// Below, `left` counts the elements from the first lane to the end of the array.
template <class O, int Lanes> struct Stream : Argument<O, Lanes, true> {
  using Reg = typename O::Reg;
  using Mem = typename O::Mem;
  using Values = Argument<O, Lanes, true>;
  using Values::operand, Values::vector, Values::values, Values::count, Values::components, Values::has_vectors;
  static constexpr bool is_input = Values::is_loaded && !O::is_index, may_sum = O::can_reduce && is_float<Reg>;
  static constexpr bool may_be_broadcast = O::role == In && components == 1;
  static constexpr i32 never = ~0u >> 1;
  // It is loaded as a vector if `left` is above this. One comparison stands for the flags too.
  i32 vector_above;
  // A narrow vector cannot hold an immediate. It stays zero, and these bits are added to each lane's.
  u32 wide[components] = {};
  Reg totals[count];

  template <class Call> FK_INLINE Stream(const Call& call, const Position<Call>& position) : Values(O(call, position)) {
    operand.make_near();
    // As a constant, it shows which of a stencil's lanes have the same neighbours.
    if (O::role == LastIndex) operand.step = 1;
    vector_above = pinned(is_vector() ? Lanes - 1u : never);
    vector.clear(), clear();
    if constexpr (is_input && O::may_be_immediate) {
      // Any other input is loaded over this.
      operand.address = call.addresses[O::column], this->repeat_immediate();
      if constexpr (!is_half<Mem>) vector.set(values);
#pragma unroll
      for (int n = 0; n < components && is_half<Mem>; ++n) wide[n] = operand.is_immediate() ? encode<Reg>(values[n]) : 0;
    }
  }

  FK_INLINE bool is_vector() const { return has_vectors && operand.flags & Packed; }
  FK_INLINE bool is_gathered() const { return is_input && !(operand.flags & (has_vectors * Packed | Immediate)); }

  // With `Prefetches`, it also asks the L2 cache for the next term.
  template <bool Prefetches, class Call> FK_INLINE void load(const Call& call, u64 at, u64 next, i32 left) {
    operand.address = at;
    if constexpr (is_input && has_vectors) {
      if (left > vector_above) vector.template load<false>(at);
      if (Prefetches && left - i32(call.tasks) > vector_above) asm volatile("prefetch.global.L2 [%0];" ::"l"(next));
    }
  }

  // Loads by scalars what `load` has left out, and says whether each term needs that. `in_line` is like `left`, for the line.
  // Values are pinned so that nvcc leaves their arithmetic here, where most threads never come.
  template <class Call> FK_INLINE bool gather(const Call& call, u64 next, bool is_first, i32 left, u32 in_line) {
    if constexpr (is_input) {
      const auto stride = [&](int axis) { return i32(pinned(u32(call.axes[axis].strides[set_of(call, O::column)]))); };
      const i32 term_stride = stride(Call::Extents::n_axes - 1), step = may_be_broadcast ? pinned(u32(operand.step)) : sizeof(Mem);
      const bool always = is_gathered() & term_stride != 0;
      if (!(is_gathered() ? is_first | always : is_vector() & left < Lanes)) return false;
      u64 at = next - term_stride;
      vector.clear();
      if (may_be_broadcast && min(in_line, u32(left)) >= Lanes) {
#pragma unroll
        for (int n = 0; n < count; ++n) vector.template insert<false>(n, advance(at, n, step), true);
        return always;
      }
#pragma unroll 1
      for (i32 n = 0; n < count; ++n, at += step) {
        if (may_be_broadcast && in_line-- == 0) in_line = call.axes[0].length - 1, at = advance(at + stride(1), call.axes[0].length, -step);
        vector.template shift_in<false>(at, n < min(left, Lanes) * components);
      }
      return always;
    }
    return false;
  }

  FK_INLINE Values& unpacked() {
    if constexpr (O::is_index) this->finish_load(Values::all);
#pragma unroll
    for (int n = 0; n < count && is_input; ++n) {
      const u32 more = wide[n % components];
      // ptxas widens a `bf16` and adds these bits in one instruction.
      if constexpr (same<Mem, bf16>) values[n] = from_bits(n % 2 == 0 ? (vector.raw[n / 2] << 16) + more : (vector.raw[n / 2] & 0xffff0000u) | more);
      else if constexpr (same<Mem, f16>) values[n] = from_bits(to_bits(vector.template get<Reg>(n)) | more);
      else values[n] = vector.template get<Reg>(n);
    }
    return *this;
  }

  FK_INLINE void clear() {
#pragma unroll
    for (int n = 0; n < count; ++n) totals[n] = identity<Reg>(Add);
  }

  // Stores an output's values, or adds them to its totals.
  FK_INLINE void take() {
    if constexpr (Values::is_stored) {
      const u32 mode = O::role == Gradient ? operand.flags & (Present | Reduces | Accumulates) : may_sum ? operand.flags & Reduces | Present : Present;
      if (may_sum && mode & Reduces) {
        keep_branch();
#pragma unroll
        for (int n = 0; n < count; ++n) totals[n] += values[n];
      } else if constexpr (!has_vectors) {
        take(Values::all);
      } else if (O::role != Gradient || mode == Present) {
        vector.set(values), vector.template store<false>(operand.address);
      } else if (mode != 0) {
        this->template store_as<Mem>();
      }
    }
  }

  // The same for some of the lanes. That is rare, so they take turns in a loop.
  FK_INLINE void take(u32 lanes) {
    if constexpr (Values::is_stored) {
      if (O::role == Gradient && !(operand.flags & Present)) return;
      const bool sums = may_sum && operand.flags & Reduces;
#pragma unroll
      for (int n = 0; n < count && sums; ++n) {
        if (lanes >> n / components & 1) totals[n] += values[n];
      }
#pragma unroll 1
      for (u64 at = operand.address; lanes != 0 && !sums; lanes >>= 1, at += components * sizeof(Mem), this->rotate()) {
#pragma unroll
        for (int n = 0; n < components && lanes & 1; ++n) {
          if (may_sum && O::role == Gradient && operand.flags & Accumulates) values[n] += fk::load<Reg, Mem, false>(at + n * sizeof(Mem));
          fk::store<Mem>(at + n * sizeof(Mem), values[n]);
        }
      }
    }
  }

  FK_INLINE void store_totals(u64 at, bool is_first) {
    if constexpr (may_sum) {
      if (!(operand.flags & Reduces)) return;
      Vector<Reg, count> partial;
      if (!is_first) {
        partial.template load<false>(at);
#pragma unroll
        for (int n = 0; n < count; ++n) totals[n] += partial.template get<Reg>(n);
      }
      partial.set(totals);
      partial.template store<false>(at);
      clear();
    }
  }
};

template <class K, class Call, class... O> FK_INLINE void dense_task(const Call& call, u32 task, Position<Call> position, Stream<O, K::lanes>... streams) {
  constexpr u32 all = (1u << K::lanes) - 1;
  i32 left = call.dense_terms - task, gathers_below = (streams.is_gathered() | ...) ? ~0u >> 1 : K::lanes;
  u32 terms = 0;
#pragma unroll 1
  do {
    const auto next = position.along(call.axes[Call::Extents::n_axes - 1], 1);
    (streams.template load<K::batch != 1>(call, position.columns[O::column], next.columns[O::column], left), ...);
    // One comparison finds the first term and the last vector.
    if (left < gathers_below) {
      const u32 own = pinned(task), in_line = (Position<Call>::quotient(call.axes[0], own) + 1) * call.axes[0].length - own;
      if (!(streams.gather(call, next.columns[O::column], left == call.dense_terms - own, left, in_line) | ...)) gathers_below = K::lanes;
    }
    const u32 live = first_lanes<K::lanes>(left), results = run_lanes<K>(call, position, K::is_speculatable ? all : live, streams.unpacked()...);
    if (results == all && left >= K::lanes) (streams.take(), ...);
    else (streams.take(results & live), ...);
    ++terms, left -= i32(call.tasks), position = next;
    if (((Stream<O, K::lanes>::may_sum && streams.operand.flags & Reduces) || ...) && terms % 32 == 0 | left <= 0) {
      const auto first = Position<Call>::origin(call).along_plane(call, pinned(task));
      (streams.store_totals(first.columns[O::column], terms <= 32), ...);
    }
  } while (left > 0);
}

template <class K, class Call, class... O> FK_INLINE void dense_tasks(const Call& call, List<O...>) {
  const u32 task = (blockIdx.x * BlockThreads + threadIdx.x) * K::lanes;
  if (task >= min(u32(call.tasks), call.dense_terms)) return;
  const auto position = Position<Call>::origin(call).along_plane(call, task);
  dense_task<K, Call, O...>(call, task, position, Stream<O, K::lanes>(call, position)...);
}

template <class K, class Call> FK_INLINE void run_dense(const Call& call) { dense_tasks<K>(call, typename K::Operands()); }

}  // namespace fk
