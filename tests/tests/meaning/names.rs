//! Names and types resolve as they do in rustc.

use fused_kernel::prelude::*;

like_rust!(compiled: glob_yields_to_items case_of_a_pattern signed_rounding types_from_code_that_never_runs);

#[fused_kernel]
fn glob_yields_to_items(n: i32) -> f32 {
    const TAU: f32 = 0.02;
    use std::f32::consts::*;
    n as f32 * PI / TAU
}

#[fused_kernel]
#[expect(
    non_snake_case,
    non_upper_case_globals,
    reason = "their case is what is tested"
)]
fn case_of_a_pattern(n: i32) -> [i32; 2] {
    const seven: i32 = 7;
    let T = 1;
    [
        if let Some(T) = (n > 0).then_some(n) {
            T
        } else {
            -T
        },
        match n {
            seven => -1,
            _ => n,
        },
    ]
}

/// As `num_integer::Integer` has them. std has them only for unsigned types.
trait Rounding {
    fn div_ceil(self, by: Self) -> Self;
    fn next_multiple_of(self, by: Self) -> Self;
}

impl Rounding for i32 {
    fn div_ceil(self, by: i32) -> i32 {
        (f64::from(self) / f64::from(by)).ceil() as i32
    }

    fn next_multiple_of(self, by: i32) -> i32 {
        Rounding::div_ceil(self, by) * by
    }
}

#[fused_kernel]
#[allow(
    deprecated,
    unstable_name_collisions,
    reason = "these are the trait's methods"
)]
fn signed_rounding(n: i32) -> [i32; 6] {
    let m = -n;
    [
        m.div_ceil(2),
        n.div_ceil(-2),
        m.div_ceil(-2),
        m.next_multiple_of(4),
        n.next_multiple_of(-4),
        m.next_multiple_of(-4),
    ]
}

/// The plain function panics here in a debug build, so the sums are written out.
#[test]
fn an_open_range_wraps_in_the_type_of_its_constant() {
    const UNSIGNED: u8 = 254;
    const SIGNED: i8 = 126;
    #[fused_kernel]
    fn sums(n: usize) -> [f32; 2] {
        [
            (UNSIGNED..).take(n).map(|i| i as f32).sum(),
            (SIGNED..).take(n).map(|i| i as f32).sum(),
        ]
    }
    let sums = fused_kernel_tests::same_everywhere(|on| sums::on(on).map(4)).unwrap();
    assert_eq!(
        [sums[0], sums[1]],
        [254.0 + 255.0 + 0.0 + 1.0, 126.0 + 127.0 - 128.0 - 127.0]
    );
}

/// Each literal is an `f32` only because of code that a release build never runs.
#[fused_kernel]
#[expect(unreachable_code, reason = "that is what is tested")]
fn types_from_code_that_never_runs(n: i32) -> [f64; 3] {
    let (a, b, c) = (0.1, 0.1, 0.1);
    debug_assert!(a < 1.0 + n as f32);
    assert!(n >= 0, "{}", b + n as f32);
    if n < 0 {
        return [0.0; 3];
        let _: f32 = c;
    }
    [a as f64, b as f64, c as f64]
}
