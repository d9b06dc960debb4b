//! Gradients where there is no derivative, or where a careless formula gives NaN.

use fused_kernel::ndarray::{Array1, array};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

const INF: f32 = f32::INFINITY;
const NAN: f32 = f32::NAN;

/// Asserts the gradients of a kernel of two inputs, for a cotangent of one: each row is `[a, b, d_a, d_b]`.
macro_rules! slopes {
    ($kernel:ident: $rows:expr) => {{
        let rows: &[[f32; 4]] = &$rows;
        // The sign of a zero gradient means nothing.
        let column = |column: usize| rows.iter().map(|row| row[column]).collect::<Vec<_>>();
        let both =
            |on, l: Layout| $kernel::on(on).vjp(&l.array(&column(0)), &l.array(&column(1)), 1.0);
        gives(&column(2), |on, l| Ok(both(on, l)?.0 + 0.0));
        gives(&column(3), |on, l| Ok(both(on, l)?.1 + 0.0));
    }};
}

#[fused_kernel(grad)]
fn guarded_root(x: f32, scale: f32) -> f32 {
    if x > 0.0 { scale * x.sqrt() } else { 2.0 * x }
}

#[fused_kernel(grad)]
fn computed_before_the_choice(x: f32, y: f32) -> f32 {
    let (quotient, root) = (y / x, x.sqrt());
    if x <= 0.0 {
        return y;
    }
    quotient + root
}

#[test]
fn an_untaken_branch_gives_exactly_zero() {
    slopes!(guarded_root: [[0.0, 3.0, 2.0, 0.0], [-1.0, 3.0, 2.0, 0.0], [-1.0, INF, 2.0, 0.0], [NAN, NAN, 2.0, 0.0], [4.0, 3.0, 0.75, 2.0]]);
    slopes!(computed_before_the_choice: [[0.0, 3.0, 0.0, 1.0], [-1.0, INF, 0.0, 1.0], [4.0, 8.0, -0.25, 0.25]]);
}

#[fused_kernel(grad)]
fn greater_root(a: f32, b: f32) -> f32 {
    a.sqrt().max(b)
}

#[fused_kernel(grad)]
fn lesser_root(a: f32, b: f32) -> f32 {
    b.min(-a.sqrt())
}

#[fused_kernel(grad)]
fn extremes(a: f32, b: f32) -> f32 {
    maximum(a, b) + 4.0 * minimum(a, b)
}

#[test]
fn a_loser_gets_exactly_zero_and_a_tie_is_split() {
    slopes!(greater_root: [[0.0, 1.0, 0.0, 1.0], [-1.0, 1.0, 0.0, 1.0], [4.0, 1.0, 0.25, 0.0], [4.0, 2.0, 0.125, 0.5], [4.0, NAN, 0.25, 0.0]]);
    slopes!(lesser_root: [[0.0, -1.0, 0.0, 1.0], [-1.0, 1.0, 0.0, 1.0], [4.0, 1.0, -0.25, 0.0], [4.0, -2.0, -0.125, 0.5]]);
    slopes!(extremes: [[2.0, 1.0, 1.0, 4.0], [1.0, 1.0, 2.5, 2.5], [0.0, -0.0, 2.5, 2.5], [INF, INF, 2.5, 2.5], [-INF, 0.0, 4.0, 1.0]]);
}

#[fused_kernel(grad)]
fn kinks(a: f32, b: f32) -> f32 {
    a.abs() + relu(b)
}

#[fused_kernel(grad)]
fn clamped(x: f32, high: f32) -> f32 {
    x.clamp(-1.0, high)
}

#[test]
fn abs_and_relu_are_flat_at_zero() {
    slopes!(kinks: [[0.0, 0.0, 0.0, 0.0], [-0.0, -0.0, 0.0, 0.0], [1e-45, 1e-45, 1.0, 1.0], [-1e-45, -1e-45, -1.0, 0.0], [-INF, INF, -1.0, 1.0]]);
}

#[test]
fn clamp_passes_the_gradient_at_its_bounds() {
    slopes!(clamped: [[-1.0, 1.0, 1.0, 0.0], [1.0, 1.0, 1.0, 0.0], [2.0, 1.0, 0.0, 1.0], [-2.0, 1.0, 0.0, 0.0]]);
}

#[fused_kernel(grad)]
fn power(base: f32, exponent: f32) -> f32 {
    base.powf(exponent)
}

#[fused_kernel(grad)]
fn whole_power(base: f32, exponent: f32) -> f32 {
    base.powi(exponent as i32)
}

#[test]
fn powers_of_zero() {
    slopes!(power: [[0.0, 0.0, 0.0, 0.0], [0.0, 1.0, 1.0, 0.0], [0.0, 2.0, 0.0, 0.0], [0.0, 2.5, 0.0, 0.0], [0.0, 0.5, INF, 0.0], [0.0, -1.0, -INF, -INF], [-2.0, 3.0, 12.0, NAN]]);
    slopes!(whole_power: [[0.0, 0.0, 0.0, 0.0], [0.0, 1.0, 1.0, 0.0], [0.0, 2.0, 0.0, 0.0], [INF, 0.0, 0.0, 0.0], [1.0, -3e9, -2_147_483_648.0, 0.0], [-1.0, -3e9, 2_147_483_648.0, 0.0]]);
}

#[fused_kernel(grad)]
fn saturating(a: f32, b: f32) -> f32 {
    sigmoid(a) + b.tanh()
}

#[fused_kernel(grad)]
fn flattening(a: f32, b: f32) -> f32 {
    erf(a) + b.atan()
}

#[fused_kernel(grad)]
fn polar(x: f32, y: f32) -> f32 {
    x.hypot(y) + y.atan2(x)
}

#[test]
fn slopes_are_finite_where_the_true_ones_are() {
    slopes!(saturating: [[-200.0, -200.0, 0.0, 0.0], [200.0, 200.0, 0.0, 0.0], [-INF, INF, 0.0, 0.0], [0.0, 0.0, 0.25, 1.0]]);
    slopes!(flattening: [[1e30, 1e30, 0.0, 0.0], [-INF, -INF, 0.0, 0.0]]);
    slopes!(polar: [[0.0, 0.0, 0.0, 0.0], [1e30, 0.0, 1.0, 1e-30], [0.0, 1e-30, -1e30, 1.0]]);
}

#[fused_kernel(grad)]
fn row_extreme(x: &[f32]) -> f32 {
    x.iter().map(|v| v.sqrt()).fold(f32::NEG_INFINITY, f32::max)
}

#[fused_kernel(grad)]
fn row_product(x: &[f32]) -> f32 {
    x.iter().product()
}

#[fused_kernel(grad)]
fn positive_logs(x: &[f32]) -> f32 {
    x.iter().filter(|v| **v > 0.0).map(|v| v.ln()).sum()
}

#[test]
fn folds_along_a_row_keep_the_same_rules() {
    let x = array![
        [0.0, 4.0, 1.0, -1.0],
        [4.0, 4.0, 0.0, 4.0],
        [1.0, 4.0, 0.0, 4.0]
    ];
    let slope = same_everywhere(|on| row_extreme::on(on).vjp(&x, 12.0).unwrap());
    assert_eq!(
        slope,
        array![
            [0.0, 3.0, 0.0, 0.0],
            [1.0, 1.0, 0.0, 1.0],
            [0.0, 1.5, 0.0, 1.5]
        ]
        .into_dyn()
    );

    let x = array![[2.0, 3.0, 4.0], [2.0, 0.0, 4.0], [0.0, 0.0, 4.0]];
    let slope = same_everywhere(|on| row_product::on(on).vjp(&x, 1.0).unwrap());
    assert_eq!(
        slope,
        array![[12.0, 8.0, 6.0], [0.0, 8.0, 0.0], [0.0, 0.0, 0.0]].into_dyn()
    );

    let x = Array1::from_iter([0.0, 2.0, NAN, -1.0].repeat(40));
    let slope = same_everywhere(|on| positive_logs::on(on).vjp(&x, 1.0).unwrap());
    assert_eq!(
        slope,
        Array1::from_iter([0.0, 0.5, 0.0, 0.0].repeat(40)).into_dyn()
    );
}

#[fused_kernel(grad)]
fn mean_and_deviation(x: &[f32]) -> (f32, f32) {
    let mean = x.iter().sum::<f32>() / x.len() as f32;
    (
        mean,
        x.iter().map(|v| (v - mean).powi(2)).sum::<f32>().sqrt(),
    )
}

#[fused_kernel(grad)]
fn patched_roots(x: &[f32], #[out] y: &mut [f32]) {
    for i in 0..x.len() {
        y[i] = x[i].sqrt();
    }
    for i in 0..x.len() {
        if x[i] <= 0.0 {
            y[i] = 3.0 * x[i];
        }
    }
}

#[test]
fn an_unused_or_overwritten_value_gives_exactly_zero() {
    let slope = same_everywhere(|on| {
        mean_and_deviation::on(on)
            .vjp(&[3.0; 4], (1.0, 0.0))
            .unwrap()
    });
    assert_eq!(slope, array![0.25, 0.25, 0.25, 0.25].into_dyn());
    let slope = same_everywhere(|on| {
        patched_roots::on(on)
            .vjp(&[4.0, 0.0, -1.0], &[1.0; 3])
            .unwrap()
    });
    assert_eq!(slope, array![0.25, 3.0, 3.0].into_dyn());
}

#[fused_kernel(grad)]
fn total_and_roots(x: &[f64], #[out] roots: &mut [f64]) -> f64 {
    for i in 0..x.len() {
        roots[i] = x[i].sqrt();
    }
    x.iter().sum()
}

#[fused_kernel(grad)]
fn root_and_double(x: f32) -> [f32; 2] {
    [x.sqrt(), 2.0 * x]
}

#[fused_kernel(grad)]
fn scaled_by_root(x: &[f32], k: f32, #[out] y: &mut [f32]) {
    let root = k.sqrt();
    for i in 0..x.len() {
        y[i] = x[i] * root;
    }
}

#[test]
fn a_zero_cotangent_gives_exactly_zero() {
    let slope = same_everywhere(|on| {
        let tape = fused_kernel::tape::Tape::new(on);
        let x = tape.variable(array![0.0, 4.0]);
        let (_roots, total) = total_and_roots::on(&tape).map(&x).unwrap();
        tape.backward(total, &x).unwrap().get(&x).unwrap().clone()
    });
    assert_eq!(slope, array![1.0, 1.0].into_dyn());

    let slope = same_everywhere(|on| {
        root_and_double::on(on)
            .vjp(&[0.0], &array![[0.0, 1.0]])
            .unwrap()
    });
    assert_eq!(slope, array![2.0].into_dyn());
    let (slope, _) = same_everywhere(|on| power::on(on).vjp(&[0.0, NAN], 0.5, 0.0).unwrap());
    assert_eq!(slope, array![0.0, 0.0].into_dyn());

    let of_k = |k: f32, g: [f32; 2]| {
        same_everywhere(|on| scaled_by_root::on(on).vjp(&[NAN, 8.0], k, &g).unwrap().1)[[]]
    };
    assert_eq!(of_k(4.0, [0.0, 1.0]), 2.0);
    assert_eq!(of_k(0.0, [0.0, 0.0]), 0.0);
}

#[test]
fn an_infinite_slope_times_a_computed_zero_is_nan() {
    let slope = same_everywhere(|on| {
        mean_and_deviation::on(on)
            .vjp(&[3.0; 4], (0.0, 1.0))
            .unwrap()
    });
    assert!(slope.iter().all(|slope| slope.is_nan()), "{slope}");
}
