//! Seeded arguments, aimed at the places where math functions go wrong.

use std::f64::consts::{FRAC_PI_2, LN_2, SQRT_2};
use std::ops::Range;

use fastrand::Rng;

use crate::Real;
use crate::table::{Function, Second};

/// Zeros, infinities, NaN, the ends of the type's range, and small numbers, with both signs.
pub fn special<T: Real>() -> Vec<T> {
    let odd = 2_f64.powi(T::DIGITS) - 1.0;
    let small = [
        0.0,
        0.5,
        1.0,
        1.5,
        2.0,
        3.0,
        10.0,
        odd,
        odd + 1.0,
        f64::INFINITY,
        f64::NAN,
    ];
    let positive = small.into_iter().chain(T::LIMITS);
    positive
        .flat_map(|x| [T::nearest(x), T::nearest(-x)])
        .collect()
}

/// Every pair of special values.
pub fn special_pairs<T: Real>() -> (Vec<T>, Vec<T>) {
    let values = special::<T>();
    values
        .iter()
        .flat_map(|&x| values.iter().map(move |&y| (x, y)))
        .unzip()
}

/// A uniform draw.
pub fn uniform(rng: &mut Rng, range: &Range<f64>) -> f64 {
    range.start + (range.end - range.start) * rng.f64()
}

/// A number of any size and sign, often close to a zero, a pole or the end of an interval.
pub fn hard<T: Real>(rng: &mut Rng) -> T {
    let [largest, _, least] = T::LIMITS;
    let wobble = uniform(rng, &(-1.0..1.0)) * (-f64::from(T::DIGITS) * rng.f64()).exp2();
    let size = match rng.u8(..9) {
        0 => return T::with_bits(rng.u64(..)),
        1 => least * (f64::from(T::DIGITS + 2) * rng.f64()).exp2(),
        2 => uniform(rng, &(-30.0..45.0)).exp2(),
        3 => uniform(rng, &(0.0..-1.01 * least.ln())),
        4 => uniform(rng, &(0.0..30.0)),
        5 => (45.0 * rng.f64()).exp2().round() * FRAC_PI_2,
        6 => f64::from(rng.u8(..20)) + wobble,
        7 => 1.0 + wobble,
        _ => {
            let seams = [
                0.25,
                LN_2 / 2.0,
                SQRT_2 - 1.0,
                0.5,
                0.55,
                SQRT_2,
                2.457_024_738_220_8,
            ];
            let ends = [
                largest.ln(),
                largest.ln() + LN_2,
                largest.log2(),
                -least.ln(),
                largest,
            ];
            let points = [&seams[..], &ends].concat();
            points[rng.usize(..points.len())] * (1.0 + wobble / 8.0)
        }
    };
    T::nearest(if rng.bool() { size } else { -size })
}

/// Arguments for a function: ordinary ones, then as many hard ones. Few vectors of the first half
/// take a rare path, and nearly all of the second do.
pub fn sample<T: Real>(function: &Function, count: usize) -> (Vec<T>, Vec<T>) {
    let mut rng = Rng::with_seed(count as u64);
    let (mut xs, mut ys) = ordinary(function, count / 2, &mut rng);
    while xs.len() < count {
        let (x, y) = (hard::<T>(&mut rng), hard::<T>(&mut rng));
        let (x, y) = match function.second {
            Second::Power | Second::WholePower if rng.u8(..4) > 0 => reach(function, x, &mut rng),
            _ => (x, y),
        };
        xs.push(x);
        ys.push(y);
    }
    if function.second == Second::WholePower {
        ys.iter_mut().for_each(|y| *y = whole(*y));
    }
    (xs, ys)
}

/// The nearest power towards zero that both `T` and `i32` hold.
pub fn whole<T: Real>(y: T) -> T {
    T::nearest(f64::from((y.into() as i32).min(i32::MAX - 127)))
}

/// Arguments from a function's usual range.
pub fn ordinary<T: Real>(function: &Function, count: usize, rng: &mut Rng) -> (Vec<T>, Vec<T>) {
    let second = match function.second {
        Second::Power | Second::WholePower => &(-8.0..8.0),
        _ => &function.usual,
    };
    let mut draw = |range| T::nearest(uniform(rng, range));
    (0..count)
        .map(|_| (draw(&function.usual), draw(second)))
        .unzip()
}

/// A power that takes the base anywhere in the type's range, where the logarithm's error counts most;
/// or one that takes it to the brink of overflow.
fn reach<T: Real>(function: &Function, x: T, rng: &mut Rng) -> (T, T) {
    if rng.u8(..8) == 0 {
        let y = uniform(rng, &(1.0..20.0)).exp2().round();
        return (T::nearest(T::LIMITS[0].powf(1.0 / y)), T::nearest(y));
    }
    let x = if rng.bool() {
        x
    } else {
        T::nearest(uniform(rng, &(0.6..1.5)))
    };
    let size = x.into().abs();
    let y = uniform(rng, &(-1.01..1.01)) * T::LIMITS[2].ln() / size.ln();
    let signed = function.second == Second::WholePower;
    (if signed { x } else { T::nearest(size) }, T::nearest(y))
}
