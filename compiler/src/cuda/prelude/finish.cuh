// Combines the partial results in array 0 into array 1, and divides them for a mean.
//
// Adjacent threads take adjacent results, and the threads of one result meet in shared memory. Each
// row of the grid serves another output: `words` has the two addresses of each, and then the sum of no terms.

namespace fk {

template <class Reg, class Partial, class Result, class Call> FK_INLINE void run_finish(const Call& call) {
  const Reducer how = Reducer(call.reducer);
  const u32 results = BlockThreads >> call.width_log2, rank = threadIdx.x << call.width_log2 >> 8;
  static_assert(BlockThreads == 1 << 8);
  const u64 task = u64(blockIdx.x) * results + (threadIdx.x & (results - 1));
  auto position = Position<Call>::of_task(call, min(task, call.tasks - 1));
#pragma unroll
  for (int output = 0; output < FinishedOutputs; ++output) {
    if (blockIdx.y == output) position.columns[0] += call.words[2 * output], position.columns[1] += call.words[2 * output + 1];
  }

  constexpr int batch = 8;
  Accumulator<Reg, 2> partial(how);
  u32 steps = 0;
  const auto term = [&](u32 n) { return load<Reg, Partial, true>(advance(position.columns[0], n, call.steps[0])); };
  u32 first = rank;
#pragma unroll 1
  for (; how == Add && first + (batch - 1) * call.term_step < call.terms; first += batch * call.term_step) {
    Reg terms[batch];
#pragma unroll
    for (int n = 0; n < batch; ++n) terms[n] = term(first + n * call.term_step);
#pragma unroll
    for (int n = 0; n < batch; ++n) partial.take(Add, terms[n]);
    partial.carry(Add, steps += batch);
  }
#pragma unroll 1
  for (; first < call.terms; first += call.term_step) {
    partial.take(how, term(first));
    partial.carry(how, ++steps);
  }

  __shared__ Reg totals[BlockThreads];
  Reg total = partial.total(how);
#pragma unroll 1
  for (u32 half = BlockThreads / 2; half >= results; half /= 2) {
    if (threadIdx.x >= half && threadIdx.x < 2 * half) totals[threadIdx.x] = total;
    block_barrier();
    if (threadIdx.x < half) total = combine(how, total, totals[threadIdx.x + half]);
  }
  if (call.terms == 0 && how == Add) total = decode<Reg, Partial>(call.words[2 * FinishedOutputs]);
  const Operand<1, 0, 0, Reduced, false, Reg, Result, 0> result(call, position);
  if constexpr (is_float<Reg>) {
    if (result.flags & Averages) total /= Reg(call.divisor);
  }
  if (rank == 0 && task < call.tasks) result.store(0, total);
}

}  // namespace fk
