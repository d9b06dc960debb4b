// Loads and stores, of scalars and of 128-bit vectors.

namespace fk {

// Ways to store an `f32`. `any` is whichever of the three the operand's flags say.
struct f16 { u16 bits; };
struct bf16 { u16 bits; };
struct any { u32 bits; };
template <class Mem> constexpr bool is_half = same<Mem, f16> || same<Mem, bf16>;

template <class Reg, class Mem> FK_INLINE Reg decode(u64 bits) {
  if constexpr (same<Mem, f16>) return f16_to_f32(u32(bits));
  else if constexpr (same<Mem, bf16>) return bf16_to_f32(u32(bits));
  else if constexpr (same<Reg, f32>) return from_bits(u32(bits));
  else if constexpr (same<Reg, f64>) return from_bits(bits);
  else if constexpr (same<Mem, bool>) return Reg((bits & 255) != 0);
  else return Reg(Mem(bits));
}

template <class Mem, class Reg> FK_INLINE u64 encode(Reg value) {
  if constexpr (same<Mem, f16>) return f32_to_f16(value);
  else if constexpr (same<Mem, bf16>) return f32_to_bf16(value);
  else if constexpr (is_float<Reg>) return to_bits(value);
  else return u64(value) & ~0ull >> (64 - 8 * sizeof(Mem));
}

// `Constant` promises that nothing writes the memory during the launch.
#define FK_LOAD(shape, operands, ...) \
  if constexpr (Constant) asm volatile("ld.global.nc." shape " " operands ";" : __VA_ARGS__ : "l"(at)); \
  else asm volatile("ld.global." shape " " operands ";" : __VA_ARGS__ : "l"(at) : "memory")
#define FK_STORE(shape, operands, ...) \
  asm volatile("st.global." shape " [%0], " operands ";" ::"l"(at), __VA_ARGS__ : "memory")

template <class Reg, class Mem, bool Constant> FK_INLINE Reg load(u64 at) {
  if constexpr (sizeof(Mem) == 8) {
    u64 bits;
    FK_LOAD("u64", "%0, [%1]", "=l"(bits));
    return decode<Reg, Mem>(bits);
  } else {
    u32 bits;
    if constexpr (sizeof(Mem) == 4) { FK_LOAD("u32", "%0, [%1]", "=r"(bits)); }
    else if constexpr (sizeof(Mem) == 2) { FK_LOAD("u16", "%0, [%1]", "=r"(bits)); }
    else { FK_LOAD("u8", "%0, [%1]", "=r"(bits)); }
    return decode<Reg, Mem>(bits);
  }
}

template <class Mem, class Reg> FK_INLINE void store(u64 at, Reg value) {
  const u64 bits = encode<Mem>(value);
  if constexpr (sizeof(Mem) == 8) FK_STORE("u64", "%1", "l"(bits));
  else if constexpr (sizeof(Mem) == 4) FK_STORE("u32", "%1", "r"(u32(bits)));
  else if constexpr (sizeof(Mem) == 2) FK_STORE("u16", "%1", "r"(u32(bits)));
  else FK_STORE("u8", "%1", "r"(u32(bits)));
}

// `Count` adjacent scalars, moved by the widest accesses that divide them evenly.
template <class Mem, int Count> struct Vector {
  static constexpr int size = sizeof(Mem), words = (size * Count + 3) / 4;
  static constexpr int width = words % 4 == 0 ? 4 : words % 2 == 0 ? 2 : 1;
  static constexpr bool usable = size * Count % 4 == 0 && !same<Mem, any>;
  u32 raw[words];

  template <bool Constant> FK_INLINE void load(u64 at) {
#pragma unroll
    for (int n = 0; n < words; n += width, at += 4 * width) {
      u32* const r = raw + n;
      if constexpr (width == 4) { FK_LOAD("v4.u32", "{%0, %1, %2, %3}, [%4]", "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])); }
      else if constexpr (width == 2) { FK_LOAD("v2.u32", "{%0, %1}, [%2]", "=r"(r[0]), "=r"(r[1])); }
      else { FK_LOAD("u32", "%0, [%1]", "=r"(r[0])); }
    }
  }

  FK_INLINE void store(u64 at) const {
#pragma unroll
    for (int n = 0; n < words; n += width, at += 4 * width) {
      const u32* const r = raw + n;
      if constexpr (width == 4) FK_STORE("v4.u32", "{%1, %2, %3, %4}", "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3]));
      else if constexpr (width == 2) FK_STORE("v2.u32", "{%1, %2}", "r"(r[0]), "r"(r[1]));
      else FK_STORE("u32", "%1", "r"(r[0]));
    }
  }

  template <class Reg> FK_INLINE Reg get(int n) const {
    if constexpr (size == 8) return decode<Reg, Mem>(raw[2 * n] | u64(raw[2 * n + 1]) << 32);
    else return decode<Reg, Mem>(raw[n * size / 4] >> n * size % 4 * 8);
  }

  template <class Reg> FK_INLINE void set(const Reg* values) {
#pragma unroll
    for (int n = 0; n < words; ++n) {
      if constexpr (size == 8) {
        raw[n] = u32(encode<Mem>(values[n / 2]) >> n % 2 * 32);
#if __CUDA_ARCH__ >= 800
      } else if constexpr (same<Mem, f16>) {
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(raw[n]) : "f"(values[2 * n + 1]), "f"(values[2 * n]));
      } else if constexpr (same<Mem, bf16>) {
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(raw[n]) : "f"(values[2 * n + 1]), "f"(values[2 * n]));
#endif
      } else {
        raw[n] = 0;
#pragma unroll
        for (int part = 0; part < 4 / size; ++part) raw[n] |= u32(encode<Mem>(values[n * 4 / size + part])) << part * size * 8;
      }
    }
  }
};

// `Reduced` and `Gradient` are outputs that may be combined: as the call says, or by addition.
enum Role { In, InOut, Out, Scratch, Reduced, Gradient };

// One operand, at one position. Its inner strides start at `words[Strides]`: `Core` for its core
// dimensions, and then one for each `Fixed` axis, of which a complex number's parts are the last.
template <int Position, int Strides, Role Is, bool Constant, class Register, class Memory, int Core, int... Fixed> struct Operand {
  using Reg = Register;
  using Mem = Memory;
  static constexpr Role role = Is;
  static constexpr int position = Position, components = (1 * ... * Fixed), axes = Core + sizeof...(Fixed);
  static constexpr bool reads = Is == In || Is == InOut, combines = Is == Reduced || Is == Gradient;
  static constexpr bool may_be_immediate = Is == In && Core == 0 && components <= 2;
  // Sums stay `f32`, so those outputs are not always in the type of the other arrays.
  static constexpr bool varies = same<Mem, any> || (combines && is_half<Mem>);
  // Whether no launch writes its memory, which can then be read through the non-coherent cache.
  static constexpr bool constant = Constant;

  u64 at, step, strides[axes + 1];
  u32 flags;
  Reducer reducer;

  template <class Call> FK_INLINE Operand(const Call& call, const Place<Call::operands>& place)
      : at(place.at[Position]), step(call.arrays[Position].step), flags(u32(call.arrays[Position].flags)),
        reducer(Is == Reduced ? Reducer(call.reducer) : Add) {
#pragma unroll
    for (int axis = 0; axis < axes; ++axis) strides[axis] = call.words[Strides + axis];
  }

  // The same operand, from the core indices `i` and `j` on, with lanes along the last.
  FK_INLINE Operand from(u64 i, u64 j) const {
    Operand moved = *this;
    if constexpr (Core == 2) moved.at += i * strides[0];
    if constexpr (Core > 0) moved.at += j * (moved.step = strides[Core - 1]);
    return moved;
  }

  FK_INLINE u64 address(int lane, int component) const {
    constexpr int lengths[] = {Fixed..., 1};
    u64 address = at + lane * step;
#pragma unroll
    for (int axis = axes - 1; axis >= Core; --axis) {
      address += component % lengths[axis - Core] * strides[axis];
      component /= lengths[axis - Core];
    }
    return address;
  }

  FK_INLINE bool is_immediate() const { return may_be_immediate && flags & Immediate; }

  FK_INLINE Reg immediate(int component) const {
    if constexpr (same<Reg, f32>) return from_bits(u32(component == 0 ? at : step));
    else return decode<Reg, Mem>(component == 0 ? at : step);
  }

  FK_INLINE Reg read(u64 address) const {
    if constexpr (varies) {
      if (!(flags & (IsF16 | IsBf16))) return fk::load<f32, f32, constant>(address);
      const u32 bits = fk::load<u32, u16, constant>(address);
      return flags & IsF16 ? f16_to_f32(bits) : bf16_to_f32(bits);
    } else {
      return fk::load<Reg, Mem, constant>(address);
    }
  }

  FK_INLINE Reg load(int component) const { return is_immediate() ? immediate(component) : read(address(0, component)); }

  FK_INLINE void store(int component, Reg value) const {
    const u64 to = address(0, component);
    if (combines && flags & Combines) value = combine(reducer, read(to), value);
    if constexpr (varies) {
      if (flags & (IsF16 | IsBf16)) fk::store<u16>(to, flags & IsF16 ? f32_to_f16(value) : f32_to_bf16(value));
      else fk::store<f32>(to, value);
    } else {
      fk::store<Mem>(to, value);
    }
  }
};

// The elements of an operand that one thread holds. A mask has a bit for each lane.
//
// Reading has two steps, so that all operands' loads are under way before any is waited for.
template <class O, int Lanes, bool Vectors> struct Pack {
  using Reg = typename O::Reg;
  static constexpr int components = O::components, count = Lanes * components;
  O operand;
  Vector<typename O::Mem, count> vector;
  Reg values[count];

  FK_INLINE Pack(const O& operand) : operand(operand) {}

  FK_INLINE bool is_whole(u32 mask) const {
    return Vectors && vector.usable && operand.flags & Packed && mask == (1u << Lanes) - 1;
  }

  FK_INLINE void request(u32 mask) {
    if (is_whole(mask)) vector.template load<O::constant>(operand.at);
  }

  FK_INLINE void receive(u32 mask) {
    if (is_whole(mask)) {
#pragma unroll
      for (int n = 0; n < count; ++n) values[n] = vector.template get<Reg>(n);
    } else if (operand.is_immediate()) {
#pragma unroll
      for (int n = 0; n < count; ++n) values[n] = operand.immediate(n % components);
    } else {
      if (!(operand.flags & Present)) mask = 0;
#pragma unroll
      for (int n = 0; n < count; ++n) {
        values[n] = mask >> n / components & 1 ? operand.read(operand.address(n / components, n % components)) : Reg(0);
      }
    }
  }

  template <class Mem> FK_INLINE void store_as() {
    Vector<Mem, count> whole;
    if constexpr (Vector<Mem, count>::usable) {
      if (O::combines && operand.flags & Combines) {
        whole.template load<false>(operand.at);
#pragma unroll
        for (int n = 0; n < count; ++n) values[n] = combine(operand.reducer, whole.template get<Reg>(n), values[n]);
      }
      whole.set(values);
      whole.store(operand.at);
    }
  }

  FK_INLINE void store_all() {
    if constexpr (O::varies) {
      if (!(operand.flags & (IsF16 | IsBf16))) return store_as<f32>();
    }
    store_as<typename O::Mem>();
  }

  // This uses up the values.
  FK_INLINE void store(u32 mask) {
    if (is_whole(mask)) return store_all();
    if (!(operand.flags & Present)) return;
    // Registers cannot be indexed, so the lanes move down instead. That keeps this rare path short.
#pragma unroll 1
    for (int lane = 0; lane < Lanes && mask != 0; ++lane, mask >>= 1, operand.at += operand.step) {
      if (mask & 1) {
#pragma unroll
        for (int n = 0; n < components; ++n) operand.store(n, values[n]);
      }
#pragma unroll
      for (int n = components; n < count; ++n) values[n - components] = values[n];
    }
  }
};

}  // namespace fk
