// Loads and stores, of scalars and of 128-bit vectors.

namespace fk {

// Storage types for an `f32`. `any` is `f32`, `f16` or `bf16`, as the operand's flags say.
struct f16 { u16 bits; };
struct bf16 { u16 bits; };
struct any { u32 bits; };
template <class Mem> constexpr bool is_half = same<Mem, f16> || same<Mem, bf16>;

// `Reg` is the type of a value in registers, and `Mem` its type in memory.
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

// The 32-bit address of a variable in shared memory.
FK_INLINE u32 shared_address(const void* variable) {
  u64 at;
  asm("cvta.to.shared.u64 %0, %1;" : "=l"(at) : "l"(variable));
  return u32(at);
}

// `ReadOnly` promises that nothing writes the memory during the launch.
#define FK_LOAD(shape, operands, ...) \
  if constexpr (ReadOnly) asm volatile("ld.global.nc." shape " " operands ";" : __VA_ARGS__ : "l"(at)); \
  else asm volatile("ld.global." shape " " operands ";" : __VA_ARGS__ : "l"(at) : "memory")
// `Racing` allows that other threads store to the same place.
#if __CUDA_ARCH__ >= 700
#define FK_RELAXED "relaxed.gpu.global."
#else
#define FK_RELAXED "volatile.global."
#endif
#define FK_STORE(shape, operands, ...) \
  if constexpr (Racing) asm volatile("st." FK_RELAXED shape " [%0], " operands ";" ::"l"(at), __VA_ARGS__ : "memory"); \
  else asm volatile("st.global." shape " [%0], " operands ";" ::"l"(at), __VA_ARGS__ : "memory")

template <class Reg, class Mem, bool ReadOnly> FK_INLINE Reg load(u64 at) {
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

// As `load`, but in plain C, so that nvcc merges equal loads.
template <class Reg, class Mem> FK_INLINE Reg load_mergeable(u64 at) {
  if constexpr (sizeof(Mem) == 8) return decode<Reg, Mem>(*reinterpret_cast<const u64*>(at));
  else if constexpr (sizeof(Mem) == 4) return decode<Reg, Mem>(*reinterpret_cast<const u32*>(at));
  else if constexpr (sizeof(Mem) == 2) return decode<Reg, Mem>(*reinterpret_cast<const u16*>(at));
  else return decode<Reg, Mem>(*reinterpret_cast<const u8*>(at));
}

template <class Mem, bool Racing = false, class Reg> FK_INLINE void store(u64 at, Reg value) {
  const u64 bits = encode<Mem>(value);
  if constexpr (sizeof(Mem) == 8) { FK_STORE("u64", "%1", "l"(bits)); }
  else if constexpr (sizeof(Mem) == 4) { FK_STORE("u32", "%1", "r"(u32(bits))); }
  else if constexpr (sizeof(Mem) == 2) { FK_STORE("u16", "%1", "r"(u32(bits))); }
  else { FK_STORE("u8", "%1", "r"(u32(bits))); }
}

// The value is converted in any case, so that the store needs only a predicate, and no branch.
template <class Mem, class Reg> FK_INLINE void store_if(bool is_live, u64 at, Reg value) {
  if constexpr (is_half<Mem>) store_if<u16>(is_live, at, u32(encode<Mem>(value)));
  else if (is_live) store<Mem>(at, value);
}

// `Count` adjacent scalars, moved by the widest accesses that divide them evenly.
template <class Mem, int Count> struct Vector {
  static constexpr int size = sizeof(Mem), words = (size * Count + 3) / 4;
  static constexpr int width = words % 4 == 0 ? 4 : words % 2 == 0 ? 2 : 1;
  static constexpr bool usable = size * Count % 4 == 0 && !same<Mem, any>;
  u32 raw[words];

  template <bool ReadOnly> FK_INLINE void load(u64 at) {
#pragma unroll
    for (int n = 0; n < words; n += width, at += 4 * width) {
      u32* const r = raw + n;
      if constexpr (width == 4) { FK_LOAD("v4.u32", "{%0, %1, %2, %3}, [%4]", "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])); }
      else if constexpr (width == 2) { FK_LOAD("v2.u32", "{%0, %1}, [%2]", "=r"(r[0]), "=r"(r[1])); }
      else { FK_LOAD("u32", "%0, [%1]", "=r"(r[0])); }
    }
  }

  FK_INLINE void clear() {
#pragma unroll
    for (int n = 0; n < words; ++n) raw[n] = 0;
  }

  // Loads scalar `n`, which is zero so far, if it is live.
  template <bool ReadOnly> FK_INLINE void insert(int n, u64 at, bool is_live) {
    if constexpr (size == 8) {
      const u64 bits = is_live ? fk::load<u64, u64, ReadOnly>(at) : 0;
      raw[2 * n] = u32(bits), raw[2 * n + 1] = u32(bits >> 32);
    } else {
      const u32 bits = !is_live ? 0 : size == 4 ? fk::load<u32, u32, ReadOnly>(at) : size == 2 ? fk::load<u32, u16, ReadOnly>(at) : fk::load<u32, u8, ReadOnly>(at);
      raw[n * size / 4] += bits << n * size % 4 * 8;
    }
  }

  // Loads the scalars one by one, `step` bytes apart.
  template <bool ReadOnly> FK_INLINE void gather(u64 at, u64 step) {
    clear();
#pragma unroll
    for (int n = 0; n < Count; ++n, at += step) insert<ReadOnly>(n, at, true);
  }

  // Drops the first scalar, and appends one that it loads if that is live. `Count` such steps after `clear` fill the vector.
  template <bool ReadOnly> FK_INLINE void shift_in(u64 at, bool is_live) {
    const auto word = [&](int n) { return n < words ? raw[n] : 0; };
#pragma unroll
    for (int n = 0; n < words; ++n) raw[n] = size >= 4 ? word(n + size / 4) : u32((u64(word(n + 1)) << 32 | raw[n]) >> size % 4 * 8);
    insert<ReadOnly>(Count - 1, at, is_live);
  }

  template <bool Racing> FK_INLINE void store(u64 at) const {
#pragma unroll
    for (int n = 0; n < words; n += width, at += 4 * width) {
      const u32* const r = raw + n;
      if constexpr (width == 4) { FK_STORE("v4.u32", "{%1, %2, %3, %4}", "r"(r[0]), "r"(r[1]), "r"(r[2]), "r"(r[3])); }
      else if constexpr (width == 2) { FK_STORE("v2.u32", "{%1, %2}", "r"(r[0]), "r"(r[1])); }
      else { FK_STORE("u32", "%1", "r"(r[0])); }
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
      } else if constexpr (same<Mem, f16> && usable) {
        asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(raw[n]) : "f"(values[2 * n + 1]), "f"(values[2 * n]));
      } else if constexpr (same<Mem, bf16> && usable) {
        asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(raw[n]) : "f"(values[2 * n + 1]), "f"(values[2 * n]));
#endif
      } else {
        raw[n] = 0;
#pragma unroll
        for (int part = 0; part < 4 / size && n * 4 / size + part < Count; ++part) raw[n] |= u32(encode<Mem>(values[n * 4 / size + part])) << part * size * 8;
      }
    }
  }
};

}  // namespace fk
