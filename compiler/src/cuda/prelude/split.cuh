// A resident row that is too long for one block is *split* into *parts*, each of which a block holds.
//
// Blocks cannot wait for each other, so each loop with reductions is a launch, or *phase*. In it every block runs the
// body up to that loop, and publishes its own totals. Later phases collect them, and the `StoringPhase` writes the rows.
// More totals than a block has threads are first *gathered* into fewer, by one more launch.

namespace fk {

// A *centred sum* needs no phase of its own: each part takes it about a centre of its own, and these correct that
// later. `schedule/centred_sums/` finds them. A `Guarded` sum of zero may have had no terms.
template <bool Guarded, class T> FK_INLINE T scaled(T sum, T factor) { return Guarded && sum == 0 ? sum : sum * factor; }

// The sum of `(difference + distance)^2`, from the sums of the differences' squares and of the differences.
template <class T> FK_INLINE T moved_squares(T squares, T excess, T count, T distance) {
  const T moved = squares + distance * (excess + excess + distance * count);
  if (abs(moved) <= largest<T>()) return max(moved, T(0));
  // The excess may have overflowed, with either sign.
  return abs(distance) <= largest<T>() ? squares + distance * distance * count : moved;
}

// At `exchange`, a row has `Words` numbers for each part, and then as many for each run of gathered parts.
template <class Call, bool Splits, int Words, int Scalars> struct Split {
  static constexpr u32 part_scalars = BlockThreads * Scalars;
  const Call& call;
  // The row's number in the launch.
  u64 row;

  FK_INLINE u32 phase() const { return Splits ? call.phase : AllPhases; }
  FK_INLINE bool ends_before(u32 loop) const { return phase() < loop; }
  FK_INLINE bool collects(u32 loop) const { return Splits && loop < call.published_loops; }
  FK_INLINE bool gathers() const { return call.published_loops > phase(); }
  FK_INLINE bool stores_rows() const { return phase() == AllPhases || phase() == StoringPhase; }
  FK_INLINE bool is_last() const { return phase() >= LastPhase; }

  // The grid's first axis counts the tasks, and the others the parts.
  static FK_INLINE u32 part() { return Splits ? blockIdx.z * gridDim.y + blockIdx.y : 0; }
  static FK_INLINE u32 scalars_in(u32 part, u64 length) { return u32(min(length - min(length, u64(part) * part_scalars), u64(part_scalars))); }

  // Whether this block only combines totals, and holds no scalars.
  FK_INLINE bool is_idle() const { return Splits && gathers() | phase() == LastPhase; }

  FK_INLINE u32 parts() const { return call.row_parts; }
  FK_INLINE u32 gathered() const { return parts() > BlockThreads ? (parts() - 1) / BlockThreads + 1 : 0; }

  // What one part has published.
  struct Published {
    u64 address;
    u32 part;

    template <class T> FK_INLINE T get(u32 word) const { return load_mergeable<T, T>(address + 8 * word); }
    FK_INLINE u32 scalars(u64 length) const { return scalars_in(part, length); }
  };

  FK_INLINE Published published(u32 n) const { return {call.exchange + 8 * Words * (row * (parts() + gathered()) + n), n}; }

  template <class T> FK_INLINE T publish(u32 word, T total) const {
    if (threadIdx.x == 0) store<T>(published((gathers() ? parts() : 0) + part()).address + 8 * word, total);
    return total;
  }

  // These publish a centre of the part's own, and return it.
  template <class T> FK_INLINE T publish_finite(u32 word, T centre) const { return publish(word, min(max(centre, -largest<T>()), largest<T>())); }

  template <class T> FK_INLINE T publish_mean(u32 word, T sum, u64 length) const {
    const T mean = sum / T(scalars_in(part(), length));
    return publish_finite(word, mean == mean ? mean : T(0));
  }

  // This thread's share of a loop's totals. `of_part` gives the total of one part.
  template <class T, class OfPart> FK_INLINE T collect(Reducer how, u32 loop, u32 word, OfPart of_part) const {
    if (phase() == loop || gathered() == 0) {
      const u32 n = (phase() == loop ? part() * BlockThreads : 0) + threadIdx.x;
      return n < parts() ? of_part(published(n)) : identity<T>(how);
    }
    T total = identity<T>(how);
#pragma unroll 1
    for (u32 n = threadIdx.x; n < gathered(); n += BlockThreads) total = combine(how, total, published(parts() + n).template get<T>(word));
    return total;
  }
};

}  // namespace fk
