//! Faults that random kernels found, each reduced to a small case.

use fused_kernel::prelude::*;
use fused_kernel_tests::*;

#[test]
fn a_bool_is_read_apart_from_its_neighbours() {
    #[fused_kernel]
    fn not(x: bool) -> bool {
        !x
    }
    gives(&[true, false, true, true, false], |on, layout| {
        not::on(on).map(&layout.array(&[false, true, false, false, true]))
    });
}

#[test]
fn from_fn_takes_its_length_from_a_parameter_or_a_fold() {
    #[fused_fn]
    fn last(values: [i32; 3]) -> i32 {
        values[2]
    }
    #[fused_kernel]
    fn lengths(x: i32) -> i32 {
        let second = |values: [i32; 2]| values[1];
        let sums = (0..x % 5).fold([1, 2], |sums, k| std::array::from_fn(|i| sums[i] + k));
        last(std::array::from_fn(|i| x * i as i32)) + second(std::array::from_fn(|i| sums[i]))
    }
    elementwise(0, |on, layout| {
        lengths::on(on).map(&layout.array(&[0, 3, 9, -4]))
    });
}

#[test]
fn then_some_takes_any_value() {
    #[fused_kernel]
    #[expect(clippy::obfuscated_if_else, reason = "that form is what is tested")]
    fn ordered(a: i32, b: i32) -> (i32, i32) {
        (a < b).then_some((a, b)).unwrap_or((b, a))
    }
    elementwise(0, |on, layout| {
        ordered::on(on).map(&layout.array(&[0, 3, 9]), 4)
    });
}

#[fused_kernel(fast_math)]
fn normalise(x: &[f32], #[out] y: &mut [f32]) {
    let total: f32 = x.iter().sum();
    for i in 0..x.len() {
        y[i] = x[i] / total;
    }
}

#[test]
fn fast_math_divides_by_a_total_of_any_size() {
    for scale in [1e-44, 1e-39, 1e-20, 1.0, 1e20, 8e37] {
        let x: [f32; 3] = [scale, 3.0 * scale, 0.0];
        for on in On::compiled() {
            let y = normalise::on(on).map(&x).unwrap();
            assert_near(
                &y,
                &fused_kernel::ndarray::array![0.25, 0.75, 0.0].into_dyn(),
                2e-7,
            );
        }
    }
}
