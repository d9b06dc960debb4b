//! Shapes that broke other kernel compilers.

use fused_kernel::ndarray::{Array, Array2, Array4, ArrayD, Axis, array, s};
use fused_kernel::prelude::*;
use fused_kernel_tests::{assert_same, like_plain, near_plain, noise};

use crate::kernels::{add, blend, weigh};

#[fused_kernel]
fn first_only(x: &[f32], #[out] y: &mut [f32]) {
    y[0] = x[0];
}

#[fused_kernel]
fn accumulate(x: &[f32], #[out] y: &mut [f32]) {
    for i in 0..x.len() {
        y[i] += x[i];
    }
}

#[fused_kernel]
fn ramp(slope: f32, #[out] y: &mut [f32]) {
    for (i, y) in y.iter_mut().enumerate() {
        *y = slope * i as f32;
    }
}

#[fused_kernel]
fn matvec(
    #[dim(m, n)] a: ArrayView2<f32>,
    x: &[f32],
    #[out]
    #[dim(m)]
    y: &mut [f32],
) {
    for i in 0..y.len() {
        y[i] = (0..x.len()).map(|j| a[[i, j]] * x[j]).sum();
    }
}

#[fused_kernel]
fn lstm(i: f32, f: f32, g: f32, o: f32, c: f32) -> (f32, f32) {
    let c = sigmoid(f) * c + sigmoid(i) * g.tanh();
    (sigmoid(o) * c.tanh(), c)
}

fn counting(shape: &[usize]) -> ArrayD<f32> {
    Array::from_iter((0..shape.iter().product()).map(|n: usize| n as f32))
        .into_shape_with_order(shape)
        .unwrap()
}

#[test]
fn negative_strides() {
    let x = counting(&[3, 2, 2]);
    let found = like_plain(0, |on| add::on(on).map(x.slice(s![..;-1, .., 0]), -0.25));
    assert_eq!(
        found.unwrap(),
        array![[7.75, 9.75], [3.75, 5.75], [-0.25, 1.75]].into_dyn()
    );
}

#[test]
fn mixed_layouts_are_joined() {
    let nchw = counting(&[1, 2, 2, 2]);
    let nhwc = nchw.view().permuted_axes(&[0, 3, 1, 2][..]);
    let joined = like_plain(0, |on| {
        let mut joined = Array4::zeros((1, 4, 2, 2));
        let [first, second] = joined.chunk_mut::<2>(1)?;
        add::on(on).map_into(&nchw, 0.0, first)?;
        add::on(on).map_into(&nhwc, 0.0, second)?;
        Ok(joined)
    });
    let expected = [0u8, 1, 2, 3, 4, 5, 6, 7, 0, 2, 4, 6, 1, 3, 5, 7].map(f32::from);
    assert_eq!(joined.unwrap().as_slice().unwrap(), expected);
}

#[test]
fn concat_does_not_broadcast() {
    let joined = like_plain(0, |on| {
        let mut joined = Array2::<f32>::zeros((3, 4));
        let [top, bottom] = joined.split_sizes_mut(0, [2, 1])?;
        add::on(on).map_into(&Array2::ones((2, 4)), 1.0, top)?;
        blend::on(on).map_into(&Array2::from_elem((1, 4), 2.0), 1.0, bottom)?;
        Ok(joined)
    });
    assert_eq!(joined.unwrap(), array![[2.0; 4], [2.0; 4], [6.0; 4]]);
}

#[test]
fn an_lstm_cell_reads_chunks_and_writes_a_concatenation() {
    let (gates, c) = (noise::<f32, _>((5, 4 * 37), 1), noise::<f32, _>((5, 37), 2));
    let state = near_plain(1e-6, |on| {
        let mut state = Array2::zeros((5, 2 * 37));
        let [i, f, g, o] = gates.chunk::<4>(1)?;
        lstm::on(on).map_into(i, f, g, o, &c, state.chunk_mut::<2>(1)?)?;
        Ok(state)
    });
    let gate = |k: usize| gates[[4, 37 * k + 36]];
    let (h, c) = lstm(gate(0), gate(1), gate(2), gate(3), c[[4, 36]]);
    let state = state.unwrap();
    assert!((state[[4, 36]] - h).abs() < 1e-6 && (state[[4, 73]] - c).abs() < 1e-6);
}

#[test]
fn output_rows_start_as_zeros() {
    for (rows, len) in [(1, 5), (40, 5), (40, 67)] {
        let x = counting(&[rows, len]) + 1.0;
        let (first, added) = like_plain(0, |on| {
            let (mut first, mut added) = (
                Array2::from_elem((rows, len), 9.0),
                Array2::from_elem((len, rows), 9.0).reversed_axes(),
            );
            first_only::on(on).map_into(&x, &mut first).unwrap();
            accumulate::on(on).map_into(&x, &mut added).unwrap();
            (first, added)
        });
        assert_same(&added, &x);
        assert_same(&first.column(0), &x.index_axis(Axis(1), 0));
        assert!(first.slice(s![.., 1..]).iter().all(|&y| y == 0.0));
    }
}

#[test]
fn an_output_may_give_a_dimension() {
    let found = like_plain(0, |on| {
        let mut y = Array2::zeros((2, 3));
        ramp::on(on).map_into(&[1.0, 10.0], &mut y).map(|()| y)
    });
    assert_eq!(found.unwrap(), array![[0.0, 1.0, 2.0], [0.0, 10.0, 20.0]]);
    assert_eq!(
        ramp::map(1.0).unwrap_err().to_string(),
        "kernel `ramp`: no input gives core dimension `n`; pass the output to the `_into` form of this call"
    );
}

#[test]
fn two_core_dimensions_take_any_strides() {
    for (batch, m, n) in [(1, 3, 70), (20, 3, 4), (20, 40, 33), (20, 0, 4), (20, 4, 0)] {
        let (a, x) = (
            counting(&[n, m]).into_dimensionality().unwrap() % 7.0,
            counting(&[batch, n]).into_dimensionality().unwrap() % 5.0,
        );
        let (a, x): (Array2<f32>, Array2<f32>) = (a, x);
        assert_eq!(
            like_plain(0, |on| matvec::on(on).map(a.t(), &x).unwrap()),
            x.dot(&a).into_dyn()
        );
    }
}

#[test]
fn one_huge_row_gives_the_same_bits_on_any_threads() {
    let x = noise::<f32, _>(600_000, 3);
    let serial = weigh::on(Serial).map(&x, &x, 1.0).unwrap();
    assert_same(&weigh::map(&x, &x, 1.0).unwrap(), &serial);
    let exact: f64 = x.iter().map(|&x| f64::from(x)).sum();
    assert!((f64::from(serial.1[[]]) - exact).abs() < 1e-2);
}

#[test]
fn sixty_four_axes_are_allowed() {
    let mut shape = [1; 64];
    (shape[0], shape[30], shape[63]) = (2, 3, 4);
    let x = counting(&shape);
    let found = like_plain(0, |on| add::on(on).reduce(Sum, [63, 0], x.t(), 0.0));
    assert_eq!(found.unwrap().as_slice().unwrap(), [60.0, 92.0, 124.0]);
}
