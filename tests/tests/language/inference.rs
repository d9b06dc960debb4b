//! Literals get the types that rustc gives them.

use fused_kernel::prelude::*;
use fused_kernel_tests::*;

#[fused_kernel]
#[allow(
    clippy::unnecessary_cast,
    clippy::excessive_precision,
    clippy::needless_late_init,
    reason = "these are the cases"
)]
fn inferred(x: f32, n: u8) -> [f64; 9] {
    let (third, wide) = (1.0 / 3.0, 1.0 / 3.0);
    let scale = |v| v * 0.1;
    let late;
    if n > 3 {
        late = 200;
    } else {
        late = 100;
    }
    let mut steps = 0;
    while steps < n {
        steps += 7;
    }
    [
        (x * third) as f64,
        wide,
        scale(2.0) as f64 + scale(x) as f64,
        (!late).min(n) as f64,
        (!steps) as f64,
        // The literal is an f32 at once; through f64 it would round twice.
        1.000_000_178_813_934_3 as f32 as f64,
        3_000_000_000 as u32 as f64,
        !0 as u8 as f64,
        (1 << (n % 32)) as f64,
    ]
}

#[test]
fn literals_take_their_types_from_later_uses() {
    elementwise(0, |on, l| {
        inferred::on(on)
            .map(&l.array(&[0.3, 7.0, -1e9]), &l.array(&[0, 31, 240]))
            .unwrap()
    });
}

#[fused_kernel]
fn r#type(r#in: f32, größe: f32, float: f32, frame: u8, rest: u8) -> f32 {
    let (at, count, threadidx) = (r#in, größe, float);
    let add_f32 = at - count;
    add_f32 * threadidx + f32::from(frame) / f32::from(rest)
}

#[test]
fn names_cannot_collide_with_generated_code() {
    elementwise(0, |on, l| {
        r#type::on(on)
            .map(&l.array(&[1.5]), 0.25, 3.0, 4, 5)
            .unwrap()
    });
}

#[test]
fn a_kernel_can_live_in_a_function() {
    #[fused_fn]
    fn twice(x: i32) -> i32 {
        2 * x
    }

    #[fused_kernel]
    fn odd(x: &i32) -> i32 {
        twice(*x) + 1
    }

    gives(&[7, -1], |on, l| odd::on(on).map(&l.array(&[3, -1])));
}
