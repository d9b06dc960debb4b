// Float methods that are exact in any type `T`. `U` and `S` are the unsigned and signed integers of its size.

fn recip_float(x: T) -> T {
    1.0 / x
}

fn fract_float(x: T) -> T {
    x - x.trunc()
}

fn signum_float(x: T) -> T {
    if x.is_nan() { x } else { T::copysign(1.0, x) }
}

fn clamp_float(x: T, low: T, high: T) -> T {
    assert!(low <= high, "`clamp` needs min <= max, and neither NaN");
    let x = if low > x { low } else { x };
    if high < x { high } else { x }
}

fn to_radians_float(x: T) -> T {
    x * (std::f64::consts::PI as T / 180.0)
}

fn to_degrees_float(x: T) -> T {
    x * 57.295_779_513_082_320_876_798_154_814_105
}

fn is_nan_float(x: T) -> bool {
    x != x
}

fn is_infinite_float(x: T) -> bool {
    x.abs() == T::INFINITY
}

fn is_finite_float(x: T) -> bool {
    x.abs() < T::INFINITY
}

fn is_normal_float(x: T) -> bool {
    (x.abs() >= T::MIN_POSITIVE) & x.is_finite()
}

fn is_subnormal_float(x: T) -> bool {
    (x.abs() < T::MIN_POSITIVE) & (x != 0.0)
}

fn is_sign_negative_float(x: T) -> bool {
    (x.to_bits() as S) < 0
}

fn is_sign_positive_float(x: T) -> bool {
    !x.is_sign_negative()
}

// An integer that orders floats as `total_cmp` does.
fn total_order_float(x: T) -> S {
    let bits = x.to_bits() as S;
    bits ^ (bits.unchecked_shr((S::BITS - 1) as S) & S::MAX)
}

fn relu_float(x: T) -> T {
    if x <= 0.0 { 0.0 } else { x }
}

fn sign_float(x: T) -> T {
    if x == 0.0 { 0.0 } else { x.signum() }
}

fn maximum_float(a: T, b: T) -> T {
    if a.is_nan() | b.is_nan() {
        T::NAN
    } else {
        a.max(b)
    }
}

fn minimum_float(a: T, b: T) -> T {
    if a.is_nan() | b.is_nan() {
        T::NAN
    } else {
        a.min(b)
    }
}

// The fraction of the cotangent that a winning argument of `min` or `max` gets: half, in a tie.
fn tie(a: T, b: T) -> T {
    if a == b { 0.5 } else { 1.0 }
}
