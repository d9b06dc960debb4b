// As `run_map`, for a body that indexes a whole array by its position, on two axes or more.
//
// A thread's lanes lie one below another: they differ only in the coordinate in column `Rising`. Adjacent threads are
// adjacent along a line, so their accesses coalesce at any width and alignment. Since the steps are constants, nvcc
// loads each neighbour once for all the lanes that share it.

namespace fk {

template <class K, int Rising, class O, class Call> FK_INLINE auto stencil_argument(const Call& call, const Position<Call>& position) {
  O operand(call, position);
  operand.make_near();
  if (O::is_index) operand.address = u32(operand.address), operand.step = O::column == Rising;
  return Argument<O, K::lanes, false>(operand);
}

template <class K, int Rising, class Call, class... O> FK_INLINE void stencil_task(const Call& call, List<O...>) {
  const auto position = Position<Call>::template of_task<true>(call, this_thread());
  map_at<K>(call, position, stencil_argument<K, Rising, O>(call, position)...);
}

template <class K, int Rising, class Call> FK_INLINE void run_stencil(const Call& call) {
  if (this_thread() < call.tasks) stencil_task<K, Rising>(call, typename K::Operands());
}

}  // namespace fk
