// Integer methods for any type `T`, whose unsigned and signed twins are `U` and `S`. Arithmetic
// wraps, and tests for negative values fold away for unsigned types.

fn overflows_division(a: T, b: T) -> bool {
    (T::MIN != 0) & (a == T::MIN) & (b == !0)
}

fn divides_int(a: T, b: T) -> bool {
    (b != 0) & !overflows_division(a, b)
}

fn wrapping_div_int(a: T, b: T) -> T {
    assert_divisor!(b != 0, "attempt to divide by zero");
    a.unchecked_div(b)
}

fn wrapping_rem_int(a: T, b: T) -> T {
    assert_divisor!(
        b != 0,
        "attempt to calculate the remainder with a divisor of zero"
    );
    a.unchecked_rem(b)
}

fn div_int(a: T, b: T) -> T {
    assert_no_overflow!(!overflows_division(a, b), "attempt to divide with overflow");
    a.wrapping_div(b)
}

fn rem_int(a: T, b: T) -> T {
    assert_no_overflow!(
        !overflows_division(a, b),
        "attempt to calculate the remainder with overflow"
    );
    a.wrapping_rem(b)
}

fn saturating_div_int(a: T, b: T) -> T {
    if overflows_division(a, b) {
        T::MAX
    } else {
        a.wrapping_div(b)
    }
}

fn wrapping_rem_euclid_int(a: T, b: T) -> T {
    let r = a.wrapping_rem(b);
    if r < 0 { r + b.abs() } else { r }
}

fn wrapping_div_euclid_int(a: T, b: T) -> T {
    let q = a.wrapping_div(b);
    if a - q * b < 0 { q - b.signum() } else { q }
}

fn rem_euclid_int(a: T, b: T) -> T {
    assert_no_overflow!(
        !overflows_division(a, b),
        "attempt to calculate the remainder with overflow"
    );
    a.wrapping_rem_euclid(b)
}

fn div_euclid_int(a: T, b: T) -> T {
    assert_no_overflow!(!overflows_division(a, b), "attempt to divide with overflow");
    a.wrapping_div_euclid(b)
}

fn floor_mod_int(a: T, b: T) -> T {
    let r = a % b;
    if (r != 0) & ((r < 0) != (b < 0)) {
        r + b
    } else {
        r
    }
}

fn floor_div_int(a: T, b: T) -> T {
    let q = a / b;
    let r = a - q * b;
    q - ((r != 0) & ((r < 0) != (b < 0))) as T
}

fn div_ceil_int(a: T, b: T) -> T {
    let q = a / b;
    q + ((q * b != a) & ((a < 0) == (b < 0))) as T
}

fn next_multiple_of_int(a: T, b: T) -> T {
    let r = a % b;
    if (r == 0) | ((r < 0) != (b < 0)) {
        a - r
    } else {
        a + (b - r)
    }
}

fn is_multiple_of_int(a: T, b: T) -> bool {
    if b == 0 {
        a == 0
    } else {
        a.unchecked_rem(b) == 0
    }
}

fn shl_int(a: T, count: u32) -> T {
    a.unchecked_shl((count & (T::BITS - 1)) as T)
}

fn shr_int(a: T, count: u32) -> T {
    a.unchecked_shr((count & (T::BITS - 1)) as T)
}

fn wrapping_shl_int(a: T, count: u32) -> T {
    a << count
}

fn wrapping_shr_int(a: T, count: u32) -> T {
    a >> count
}

fn unbounded_shl_int(a: T, count: u32) -> T {
    if count < T::BITS { a << count } else { 0 }
}

fn unbounded_shr_int(a: T, count: u32) -> T {
    if count < T::BITS {
        a >> count
    } else {
        (a >> (T::BITS - 1)) >> 1
    }
}

fn rotate_left_int(a: T, count: u32) -> T {
    ((a as U) << count | (a as U) >> count.wrapping_neg()) as T
}

fn rotate_right_int(a: T, count: u32) -> T {
    a.rotate_left(count.wrapping_neg())
}

fn clamp_int(x: T, low: T, high: T) -> T {
    assert!(low <= high, "`clamp` needs min <= max");
    x.max(low).min(high)
}

fn signum_int(x: T) -> T {
    (x > 0) as T - (x < 0) as T
}

fn sign_int(x: T) -> T {
    x.signum()
}

fn relu_int(x: T) -> T {
    x.max(0)
}

fn is_negative_int(x: T) -> bool {
    x < 0
}

fn is_positive_int(x: T) -> bool {
    x > 0
}

fn unsigned_abs_int(x: T) -> U {
    x.abs() as U
}

fn abs_diff_int(a: T, b: T) -> U {
    (a.max(b) - a.min(b)) as U
}

fn midpoint_int(a: T, b: T) -> T {
    let floor = ((a ^ b) >> 1) + (a & b);
    floor + ((floor < 0) as T & (a ^ b))
}

fn wrapping_add_signed_int(a: T, b: S) -> T {
    a + b as T
}

fn wrapping_add_unsigned_int(a: T, b: U) -> T {
    a + b as T
}

fn overflowing_add_int(a: T, b: T) -> (T, bool) {
    (a + b, (a + b < a) != (b < 0))
}

fn overflowing_sub_int(a: T, b: T) -> (T, bool) {
    (a - b, (a < a - b) != (b < 0))
}

fn overflowing_mul_int(a: T, b: T) -> (T, bool) {
    let product = a * b;
    let overflow = if T::BITS <= 32 {
        if T::MIN == 0 {
            a as u64 * b as u64 != product as u64
        } else {
            a as i64 * b as i64 != product as i64
        }
    } else {
        let high = mul_hi_u64(a as u64, b as u64) as T;
        let high = high - if a < 0 { b } else { 0 } - if b < 0 { a } else { 0 };
        high != if product < 0 { !0 } else { 0 }
    };
    (product, overflow)
}

fn saturating_add_int(a: T, b: T) -> T {
    let (sum, overflow) = a.overflowing_add(b);
    if !overflow {
        sum
    } else if b < 0 {
        T::MIN
    } else {
        T::MAX
    }
}

fn saturating_sub_int(a: T, b: T) -> T {
    if T::MIN == 0 {
        return a.max(b) - b;
    }
    let (difference, overflow) = a.overflowing_sub(b);
    if !overflow {
        difference
    } else if b < 0 {
        T::MAX
    } else {
        T::MIN
    }
}

fn saturating_mul_int(a: T, b: T) -> T {
    let (product, overflow) = a.overflowing_mul(b);
    if !overflow {
        product
    } else if (a < 0) != (b < 0) {
        T::MIN
    } else {
        T::MAX
    }
}

fn saturating_add_signed_int(a: T, b: S) -> T {
    if b < 0 {
        a.saturating_sub(b.abs() as T)
    } else {
        a.saturating_add(b as T)
    }
}

fn saturating_neg_int(x: T) -> T {
    T::saturating_sub(0, x)
}

fn saturating_abs_int(x: T) -> T {
    if x == T::MIN { T::MAX } else { x.abs() }
}

fn pow_int(mut base: T, exponent: u32) -> T {
    let mut power: T = 1;
    for bit in 0..32 - exponent.leading_zeros() {
        if (exponent >> bit) & 1 == 1 {
            power *= base;
        }
        base *= base;
    }
    power
}

fn wrapping_pow_int(base: T, exponent: u32) -> T {
    base.pow(exponent)
}

fn saturating_pow_int(base: T, exponent: u32) -> T {
    let (mut power, mut square, mut overflow, mut huge): (T, T, bool, bool) =
        (1, base, false, false);
    for bit in 0..32 - exponent.leading_zeros() {
        if (exponent >> bit) & 1 == 1 {
            let (next, over) = power.overflowing_mul(square);
            (power, overflow) = (next, overflow | over | huge);
        }
        let (next, over) = square.overflowing_mul(square);
        (square, huge) = (next, huge | over);
    }
    if !overflow {
        power
    } else if (base < 0) & (exponent & 1 == 1) {
        T::MIN
    } else {
        T::MAX
    }
}

fn count_ones_int(x: T) -> u32 {
    if T::BITS == 64 {
        (x as u64).word_count_ones() as u32
    } else {
        (x as U as u32).word_count_ones()
    }
}

fn leading_zeros_int(x: T) -> u32 {
    if T::BITS == 64 {
        (x as u64).word_leading_zeros() as u32
    } else {
        (x as U as u32).word_leading_zeros() - (32 - T::BITS)
    }
}

fn count_zeros_int(x: T) -> u32 {
    (!x).count_ones()
}

fn leading_ones_int(x: T) -> u32 {
    (!x).leading_zeros()
}

fn trailing_zeros_int(x: T) -> u32 {
    (!x & (x - 1)).count_ones()
}

fn trailing_ones_int(x: T) -> u32 {
    (!x).trailing_zeros()
}

fn is_power_of_two_int(x: T) -> bool {
    (x > 0) & (x & (x - 1) == 0)
}

fn next_power_of_two_int(x: T) -> T {
    if x <= 1 {
        1
    } else {
        (T::MAX >> (x - 1).leading_zeros()) + 1
    }
}

fn ilog2_int(x: T) -> u32 {
    assert!(x > 0, "argument of integer logarithm must be positive");
    T::BITS - 1 - x.leading_zeros()
}

fn isqrt_int(x: T) -> T {
    assert!(x >= 0, "argument of integer square root cannot be negative");
    // The float root of a 64-bit number can be one too high, and is never too low.
    let root = ((x as f64).sqrt() as u64).min(0xFFFF_FFFF);
    (root - (root * root > x as u64) as u64) as T
}

// Swaps neighbouring groups of `width` bits; `low` selects the lower group of each pair.
fn swap_groups(x: U, width: u32, low: u64) -> U {
    if width < T::BITS {
        (x & low as U) << width | (x >> width) & low as U
    } else {
        x
    }
}

fn swap_bytes_int(x: T) -> T {
    let x = swap_groups(x as U, 8, 0x00FF_00FF_00FF_00FF);
    let x = swap_groups(x, 16, 0x0000_FFFF_0000_FFFF);
    swap_groups(x, 32, 0xFFFF_FFFF) as T
}

fn reverse_bits_int(x: T) -> T {
    let x = swap_groups(x as U, 1, 0x5555_5555_5555_5555);
    let x = swap_groups(x, 2, 0x3333_3333_3333_3333);
    swap_groups(x, 4, 0x0F0F_0F0F_0F0F_0F0F).swap_bytes() as T
}
