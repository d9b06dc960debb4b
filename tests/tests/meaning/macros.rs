//! Kernels that `macro_rules!` writes. The build script cannot see these, so they have no GPU code.

use fused_kernel::prelude::*;

like_rust!(cpus: hygienic labelled calls_hygienic grouped);

macro_rules! clipped {
    (#[$marker:meta] $name:ident, |$x:ident| $body:expr) => {
        #[$marker]
        fn $name($x: i32) -> i32 {
            let (mut t, double) = (10, 1);
            t += double;
            let clip = move || ($body).min(t);
            clip()
        }
    };
}

#[fused_fn]
fn double(x: i32) -> i32 {
    2 * x
}

clipped!(
    #[fused_kernel]
    hygienic,
    |t| double(t)
);
clipped!(
    #[fused_fn]
    hygienic_helper,
    |t| 3 * t
);

#[fused_kernel]
fn calls_hygienic(t: i32) -> i32 {
    hygienic_helper(t)
}

macro_rules! nested {
    ($name:ident, $label:lifetime) => {
        #[fused_kernel]
        fn $name(n: i32) -> i32 {
            let mut total = 0;
            $label: for i in 0..n {
                'outer: for j in 0..n {
                    if j > i { continue 'outer; }
                    if j == 3 { break $label; }
                    total += 1;
                }
            }
            total
        }
    };
}

nested!(labelled, 'outer);

const THREE: i32 = 3;

macro_rules! operators {
    ($name:ident, $x:ident, $sum:expr, $constant:expr, $negative:expr, $literal:literal) => {
        #[fused_kernel]
        fn $name($x: i32) -> [i32; 7] {
            assert!($sum * 2 == 2 * $x + 2);
            let matched = match -$x {
                $literal..=-1 => 1,
                _ => 0,
            };
            [
                $sum * 2,
                1 - $sum,
                -$sum,
                ($constant * 2) as u8 as i32,
                $negative.abs(),
                $literal.abs(),
                matched,
            ]
        }
    };
}

operators!(grouped, x, x + 1, THREE + 1, -x, -5_i32);

#[test]
fn the_plain_function_keeps_the_grouping_of_fragments() {
    assert_eq!(grouped(2), [6, -2, -3, 8, 2, 5, 1]);
}
