//! A gradient runs a loop again. What the loop wrote must count only once.

use fused_kernel::ndarray::array;
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

#[fused_kernel(grad(x))]
fn seen(x: &[f64], #[out] counts: &mut [u32]) -> f64 {
    let mut total = 0.0;
    for i in 0..x.len() {
        let mut near = 0.0;
        for j in 0..x.len() {
            counts[j] += 1;
            near += x[j];
        }
        total += near * counts[i] as f64;
    }
    total
}

/// Its inner loop is run once more, to count the ties.
#[fused_kernel(grad(x))]
fn marked(x: &[f64], #[out] marks: &mut [u32]) -> f64 {
    let mut total = 0.0;
    for i in 0..x.len() {
        let mut most = 0.0_f64;
        for j in 0..x.len() {
            marks[j] = 7;
            most = most.max(x[j]);
        }
        marks[(i + 1) % x.len()] = 1;
        total += most * marks[i] as f64;
    }
    total
}

#[fused_kernel(grad(x))]
fn overwritten_after(x: &[f64], #[out] marks: &mut [u32]) -> f64 {
    let mut total = 0.0;
    for i in 0..x.len() {
        let (before, mut sum) = (marks[i], 0.0);
        for j in 0..x.len() {
            marks[j] = 7;
            sum += x[j];
        }
        marks[(i + 1) % x.len()] = 2;
        total += sum * before as f64;
    }
    total
}

#[test]
fn an_inner_loop_writes_once() {
    let x = [1.0, 0.0, 0.0];
    assert_eq!(seen(&x, &mut [0; 3]), 6.0);
    let slope = same_everywhere(|on| seen::on(on).vjp(&x, 1.0).unwrap());
    assert_eq!(slope, array![6.0, 6.0, 6.0].into_dyn());

    assert_eq!(marked(&x, &mut [0; 3]), 21.0);
    let slope = same_everywhere(|on| marked::on(on).vjp(&x, 1.0).unwrap());
    assert_eq!(slope, array![21.0, 0.0, 0.0].into_dyn());

    assert_eq!(overwritten_after(&x, &mut [0; 3]), 4.0);
    let slope = same_everywhere(|on| overwritten_after::on(on).vjp(&x, 1.0).unwrap());
    assert_eq!(slope, array![4.0, 4.0, 4.0].into_dyn());
}

#[fused_kernel(grad)]
fn doubled_in_place(x: &[f64], #[out] y: &mut [f64]) {
    for i in 0..x.len() {
        y[i] = x[i];
        y[i] += y[i];
        y[i] = y[i] - 1e20 + 1e20 + x[i];
        y[i] *= y[i];
    }
}

#[test]
fn an_element_may_be_added_to_itself_and_additions_keep_their_order() {
    // Each `y` is x * x, since the large constant swallows 2 * x. Its slope does not see that.
    let slope = same_everywhere(|on| {
        doubled_in_place::on(on)
            .vjp(&[1.0, 2.0], &[1.0; 2])
            .unwrap()
    });
    assert_eq!(slope, array![6.0, 12.0].into_dyn());
}

#[fused_kernel(grad)]
fn last_doubled(x: &[f64], #[out] y: &mut [f64]) {
    for i in 0..x.len() {
        y[0] = x[i];
        y[0] += y[0];
    }
}

#[fused_kernel(grad)]
fn last_of_each_pair(x: &[f64], #[out] y: &mut [f64]) {
    for i in 0..x.len() {
        y[i / 2] = x[i] * x[i];
    }
}

#[test]
fn the_last_store_to_an_element_gets_its_gradient() {
    let x = [1.0, 2.0, 3.0];
    let slope = same_everywhere(|on| last_doubled::on(on).vjp(&x, 1.0).unwrap());
    assert_eq!(slope, array![0.0, 0.0, 2.0].into_dyn());
    let slope = same_everywhere(|on| last_of_each_pair::on(on).vjp(&x, 1.0).unwrap());
    assert_eq!(slope, array![0.0, 4.0, 6.0].into_dyn());
}
