// What `f16` and `bf16` need beyond widening to `f32`. Conversions work on bit patterns in a `u32`.

fn rem_float(a: T, b: T) -> T {
    (a as f32 % b as f32) as T
}

fn widen_bf16(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

fn narrow_bf16(x: f32) -> u32 {
    let bits = x.to_bits();
    let rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
    if x != x { (bits >> 16) | 0x40 } else { rounded }
}

// Rounding to odd keeps a sticky bit, so that a second rounding to fewer digits equals a single one.
fn round_to_odd(x: f64) -> f32 {
    let nearest = x as f32;
    let (wanted, got) = (x.abs(), (nearest as f64).abs());
    let toward_zero = nearest.to_bits() - (got > wanted) as u32;
    f32::from_bits(toward_zero | ((got > wanted) | (got < wanted)) as u32)
}

fn uniform_f16(drawn: u32, index: u64, key: u64, offset: u64) -> (f16, u32) {
    let (u, drawn) = uniform_digits(11, drawn, index, key, offset);
    (f16::from_f32(u), drawn)
}

fn uniform_bf16(drawn: u32, index: u64, key: u64, offset: u64) -> (bf16, u32) {
    let (u, drawn) = uniform_digits(8, drawn, index, key, offset);
    (bf16::from_f32(u), drawn)
}
