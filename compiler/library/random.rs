// Random numbers. A stream is its element's index and the seed; each function takes the number of
// 32-bit words drawn so far, and returns its value with the new number.

fn philox_round(counter: [u32; 4], key: [u32; 2]) -> [u32; 4] {
    let (first, second) = (0xD251_1F53_u32, 0xCD9E_8D57_u32);
    [
        mul_hi_u32(second, counter[2]) ^ counter[1] ^ key[0],
        second.wrapping_mul(counter[2]),
        mul_hi_u32(first, counter[0]) ^ counter[3] ^ key[1],
        first.wrapping_mul(counter[0]),
    ]
}

/// Philox4x32-10.
pub fn philox(mut counter: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        counter = philox_round(counter, key);
        key = [
            key[0].wrapping_add(0x9E37_79B9),
            key[1].wrapping_add(0xBB67_AE85),
        ];
    }
    counter
}

fn random_block(block: u32, index: u64, key: u64, offset: u64) -> (u32, u32, u32, u32) {
    // The counter has room for half the offset, so the other half picks another key.
    let key = key.wrapping_add((offset >> 32).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let [a, b, c, d] = philox(
        [block, offset as u32, index as u32, (index >> 32) as u32],
        [key as u32, (key >> 32) as u32],
    );
    (a, b, c, d)
}

pub fn bits_u32(drawn: u32, index: u64, key: u64, offset: u64) -> (u32, u32) {
    let (a, b, c, d) = random_block(drawn >> 2, index, key, offset);
    ([a, b, c, d][(drawn & 3) as usize], drawn.wrapping_add(1))
}

pub fn bits_u64(drawn: u32, index: u64, key: u64, offset: u64) -> (u64, u32) {
    let (low, drawn) = bits_u32(drawn, index, key, offset);
    let (high, drawn) = bits_u32(drawn, index, key, offset);
    (((high as u64) << 32) | low as u64, drawn)
}

/// A multiple of `2^-digits` in `[0, 1)`, which a float with that many digits holds exactly.
pub fn uniform_digits(digits: u32, drawn: u32, index: u64, key: u64, offset: u64) -> (f32, u32) {
    let (word, drawn) = bits_u32(drawn, index, key, offset);
    let unit = 1.0 / (1_i32 << digits) as f32;
    ((word >> (32 - digits)) as i32 as f32 * unit, drawn)
}

pub fn uniform_f32(drawn: u32, index: u64, key: u64, offset: u64) -> (f32, u32) {
    uniform_digits(24, drawn, index, key, offset)
}

pub fn uniform_f64(drawn: u32, index: u64, key: u64, offset: u64) -> (f64, u32) {
    let (word, drawn) = bits_u64(drawn, index, key, offset);
    ((word >> 11) as i64 as f64 * (0.5 * f64::EPSILON), drawn)
}

// Box-Muller. `1 - u` is exact, and never zero.
pub fn normal_fN(drawn: u32, index: u64, key: u64, offset: u64) -> (fN, u32) {
    let (u, drawn) = uniform_fN(drawn, index, key, offset);
    let (turn, drawn) = uniform_fN(drawn, index, key, offset);
    let radius = (-2.0 * ln_fN(1.0 - u)).sqrt();
    (radius * cos_fN(std::fN::consts::TAU * turn), drawn)
}
