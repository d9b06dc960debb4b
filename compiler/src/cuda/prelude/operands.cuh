// An operand at one position, and the part of it that a thread holds in registers.

namespace fk {

template <class T> FK_INLINE T combine(Reducer how, T a, T b) {
  if (how == Add) return add(a, b);
  if (how == Mul) return mul(a, b);
  const T extreme = how == Min || how == Minimum ? min(a, b) : max(a, b);
  return (how == Minimum || how == Maximum) && (a != a || b != b) ? add(a, b) : extreme;
}

template <class T> FK_INLINE T identity(Reducer how) {
  const bool least = how == Min || how == Minimum;
  if (how == Add) return T(-0.0f);
  if (how == Mul) return T(1);
  if constexpr (is_float<T>) {
    return T(from_bits(how == Min || how == Max ? 0x7fc00000u : least ? 0x7f800000u : 0xff800000u));
  } else {
    const T highest = same<T, i32> ? T(~0u >> 1) : same<T, i64> ? T(~0ull >> 1) : T(~0ull);
    return least ? highest : same<T, bool> ? T(0) : T(~u64(highest));
  }
}

enum Role {
  In, InOut, Out, Scratch,
  // Outputs that can be reduced: by the call's reducer, or by addition.
  Reduced, Gradient,
  // Coordinates, which have no memory: the value is the address. Lanes differ only in the last one.
  LastIndex, OuterIndex,
  // Shared outputs.
  Stored, Added, Multiplied, Minimised, Maximised,
};

// One operand at one position. It has `Rank` core axes and then the `Fixed` axes, of which a complex
// number's parts are the last. Their strides start at `words[FirstWord]`, and its own `Words` follow.
template <int Column, int FirstWord, int Words, Role Is, bool ReadOnly, class Register, class Memory, int Rank, int... Fixed> struct Operand {
  using Reg = Register;
  using Mem = Memory;
  static constexpr Role role = Is;
  static constexpr int column = Column, rank = Rank, components = (1 * ... * Fixed), axes = Rank + sizeof...(Fixed), own_words = Words;
  static constexpr bool is_index = Is == LastIndex || Is == OuterIndex, is_shared = Is >= Stored, can_reduce = Is == Reduced || Is == Gradient;
  static constexpr bool is_read = Is == In || Is == InOut || is_index, is_written = Is == InOut || Is == Out || can_reduce;
  // An immediate is never narrow.
  static constexpr int immediate_size = same<Reg, f32> ? 4 : sizeof(Mem);
  static constexpr bool may_be_immediate = Is == In && Rank == 0 && (components * immediate_size <= 8 || Words != 0);
  // Sums stay `f32`, so those outputs are not always in the type of the other arrays.
  static constexpr bool type_varies = same<Mem, any> || ((can_reduce || Is == Added) && is_half<Mem>);
  // Whether no launch writes its memory, which can then be read through the non-coherent cache.
  static constexpr bool read_only = ReadOnly;

  u64 address, step, strides[axes + 1], words[Words + 1];
  u32 flags;
  Reducer reducer;
  // Whether the lengths and strides of its core axes fit an `i32`. nvcc must see it as a constant.
  bool is_near = false;

  Operand() = default;

  template <class Call> FK_INLINE Operand(const Call& call, u64 address)
      : address(address), step(Is == OuterIndex ? 0 : i64(step_of(call, Column))),
        // Clearing the flag removes its tests from kernels that never survey.
        flags(call.flags[Column] & (Call::Extents::surveys ? ~0u : ~u32(Surveys))), reducer(Is == Reduced ? Reducer(call.reducer) : Add) {
    // Even a loop with no iterations costs nvcc time wherever it is inlined.
    if constexpr (axes + Words != 0) {
#pragma unroll
      for (int axis = 0; axis < axes; ++axis) strides[axis] = call.words[FirstWord + axis];
#pragma unroll
      for (int n = 0; n < Words; ++n) words[n] = call.words[FirstWord + axes + n];
    }
  }

  template <class Call> FK_INLINE Operand(const Call& call, const Position<Call>& position) : Operand(call, position.columns[Column]) {}

  // The operand, moved by `index` along one core axis.
  FK_INLINE Operand along(int axis, u64 index) const {
    Operand moved = *this;
    moved.address += is_near ? i64(i32(index)) * i32(strides[axis]) : index * strides[axis];
    return moved;
  }

  // Hiding where the strides come from keeps nvcc from multiplying by their high halves.
  FK_INLINE void make_near() {
    is_near = true;
#pragma unroll
    for (int axis = 0; axis < Rank; ++axis) strides[axis] = pinned(u32(strides[axis]));
  }

  // The length of one of its core axes.
  FK_INLINE u64 length(u64 dim) const { return is_near ? u32(dim) & ~0u >> 1 : dim; }

  // The operand at the given indices of its leading core axes.
  template <class... Index> FK_INLINE Operand at(Index... indices) const {
    Operand moved = *this;
    int axis = 0;
    ((moved = moved.along(axis++, indices)), ...);
    return moved;
  }

  FK_INLINE u64 address_of(int lane, int component) const {
    // The lanes of an element are 32 bits apart at most.
    u64 scalar = Rank == 0 && !is_index && lane != 0 ? advance(address, lane, i32(step)) : address + lane * step;
    if constexpr (axes > Rank) {
      constexpr int lengths[] = {Fixed...};
#pragma unroll
      for (int axis = axes - 1; axis >= Rank; --axis) {
        scalar += component % lengths[axis - Rank] * strides[axis];
        component /= lengths[axis - Rank];
      }
    }
    return scalar;
  }

  FK_INLINE bool is_immediate() const { return may_be_immediate && flags & Immediate; }

  FK_INLINE Reg immediate(int component) const {
    const int offset = component * immediate_size;
    const u64 bits = (Words == 0 ? address : words[offset / 8]) >> offset % 8 * 8;
    if constexpr (same<Reg, f32>) return from_bits(u32(bits));
    else return decode<Reg, Mem>(bits);
  }

  // The bytes of a scalar in memory.
  FK_INLINE u32 size() const { return !type_varies ? sizeof(Mem) : flags & (IsF16 | IsBf16) ? 2 : 4; }

  FK_INLINE Reg decoded(u64 bits) const {
    if constexpr (type_varies) return flags & IsF16 ? f16_to_f32(u32(bits)) : flags & IsBf16 ? bf16_to_f32(u32(bits)) : from_bits(u32(bits));
    else return decode<Reg, Mem>(bits);
  }

  FK_INLINE u64 encoded(Reg value) const {
    if constexpr (type_varies) return flags & IsF16 ? f32_to_f16(value) : flags & IsBf16 ? f32_to_bf16(value) : to_bits(value);
    else return encode<Mem>(value);
  }

  FK_INLINE Reg read(u64 from) const {
    if constexpr (is_index) return from;
    else if constexpr (type_varies) return size() == 4 ? fk::load<f32, f32, read_only>(from) : decoded(fk::load<u32, u16, read_only>(from));
    else return fk::load<Reg, Mem, read_only>(from);
  }

  FK_INLINE Reg load(int component) const { return is_immediate() ? immediate(component) : read(address_of(0, component)); }

  // For a whole array, of which a thread's lanes may read the same scalars, as in a stencil.
  FK_INLINE Reg load_mergeable(int component) const {
    if constexpr (type_varies) return load(component);
    else return fk::load_mergeable<Reg, Mem>(address_of(0, component));
  }

  FK_INLINE void store(int component, Reg value, int lane = 0) const {
    if (flags & Surveys) return;
    const u64 to = address_of(lane, component);
    if (can_reduce && flags & Accumulates) value = combine(reducer, read(to), value);
    if constexpr (type_varies) {
      if (size() == 2) fk::store<u16, is_shared>(to, u32(encoded(value)));
      else fk::store<f32, is_shared>(to, value);
    } else {
      fk::store<Mem, is_shared>(to, value);
    }
  }
};

// The elements of an operand that one thread holds in registers. A mask has a bit for each lane.
//
// Loading has two steps, so that all operands' loads are under way before any is waited for.
template <class O, int Lanes, bool Vectors> struct Fragment {
  using Reg = typename O::Reg;
  using Mem = typename O::Mem;
  static constexpr int components = O::components, count = Lanes * components;
  static constexpr u32 all = (1u << Lanes) - 1;
  static constexpr bool has_vectors = Vectors && Vector<typename O::Mem, count>::usable && !O::is_index;
  O operand;
  Vector<typename O::Mem, count> vector;
  Reg values[count];

  Fragment() = default;

  FK_INLINE Fragment(const O& operand) : operand(operand) {}

  FK_INLINE bool is_vector(u32 mask) const { return has_vectors && operand.flags & Packed && mask == all; }

  FK_INLINE void start_load(u32 mask) {
    if (is_vector(mask)) vector.template load<O::read_only>(operand.address);
  }

  FK_INLINE void unpack() {
#pragma unroll
    for (int n = 0; n < count; ++n) values[n] = vector.template get<Reg>(n);
  }

  FK_INLINE void repeat_immediate() {
#pragma unroll
    for (int n = 0; n < count; ++n) values[n] = operand.immediate(n % components);
  }

  FK_INLINE void finish_load(u32 mask) {
    if (is_vector(mask)) return unpack();
    if (operand.is_immediate()) return repeat_immediate();
    if (O::is_index) mask = all;
    else if (!(operand.flags & Present)) mask = 0;
#pragma unroll
    for (int n = 0; n < count; ++n) {
      values[n] = mask >> n / components & 1 ? operand.read(operand.address_of(n / components, n % components)) : Reg(0);
    }
  }

  template <class Stored> FK_INLINE void store_as() {
    Vector<Stored, count> packed;
    if constexpr (Vector<Stored, count>::usable) {
      if (O::can_reduce && operand.flags & Accumulates) {
        packed.template load<false>(operand.address);
#pragma unroll
        for (int n = 0; n < count; ++n) values[n] = combine(operand.reducer, packed.template get<Reg>(n), values[n]);
      }
      packed.set(values);
      packed.template store<O::is_shared>(operand.address);
    }
  }

  // Stores the lanes in the mask. It leaves the fragment unusable.
  FK_INLINE void store(u32 mask) {
    if (operand.flags & Surveys) return;
    if (is_vector(mask)) {
      if constexpr (O::type_varies) {
        if (operand.size() == 4) return store_as<f32>();
      }
      return store_as<typename O::Mem>();
    }
    if (!(operand.flags & Present)) return;
    if constexpr (O::can_reduce || components > 1) {
      // These stores are long, so one copy serves all lanes. Registers cannot be indexed, so the lanes move down.
#pragma unroll 1
      for (int lane = 0; lane < Lanes && mask != 0; ++lane, mask >>= 1, operand.address += operand.step) {
        if (mask & 1) {
#pragma unroll
          for (int n = 0; n < components; ++n) operand.store(n, values[n]);
        }
#pragma unroll
        for (int n = components; n < count; ++n) values[n - components] = values[n];
      }
    } else {
#pragma unroll
      for (int lane = 0; lane < Lanes; ++lane) {
        if (mask >> lane & 1) operand.store(0, values[lane], lane);
      }
    }
  }
};

}  // namespace fk
