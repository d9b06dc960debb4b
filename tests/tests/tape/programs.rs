//! Whole programs against finite differences, on every back end.

use fused_kernel::ndarray::{ArrayD, Axis, IxDyn, NewAxis, array, s};
use fused_kernel::prelude::*;
use fused_kernel::tape::Tape;
use fused_kernel_tests::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::differences::{arrays, check};
use crate::kernels::*;

#[test]
fn a_recurrent_network_with_control_flow_and_an_outside_product() {
    check(
        arrays([&[4, 2, 3], &[3, 9], &[2, 3]]),
        |tape, [inputs, w, first]| {
            let (mut state, mut shown) = (first.clone(), first.clone());
            for time in 0..4 {
                let x = product::on(tape).map(inputs.slice(s![time, .., ..])?, &shown)?;
                let [keep, new, show] = matmul(tape, &x, w).chunk::<3>(1)?;
                let (next, output) = cell::on(tape).map(keep, new, show, &state)?;
                state = next;
                if output.value().sum() > 0.0 || time == 3 {
                    shown = output;
                }
            }
            Ok(vec![shown])
        },
    );
}

#[test]
fn a_variable_that_is_used_twice_gets_the_sum() {
    check(arrays([&[3, 3], &[3]]), |tape, [x, y]| {
        let square = product::on(tape).map(x, x)?;
        let mixed = product::on(tape).map(x, x.t())?;
        let all = cell::on(tape).map(&square, &square, y, &mixed)?;
        Ok(vec![
            all.0.clone(),
            all.1,
            all.0,
            square,
            x.clone(),
            matmul(tape, x, x),
        ])
    });
}

#[test]
fn the_gradient_of_a_view_lands_in_its_part_of_the_base() {
    let [unused_part] = check(arrays([&[2, 3, 4]]), |tape, [x]| {
        let [first, rest] = x.split_sizes(2, [1, 3])?;
        let flat = x.slice(s![1, .., ..])?.reshape(&[6, 2])?;
        Ok(vec![
            product::on(tape).map(first.slice(s![1.., .., ..])?, &rest)?,
            product::on(tape).map(
                flat.slice(s![..;-2, ..])?,
                flat.slice(s![1..4, 0, NewAxis])?,
            )?,
            rest.permute(&[2, 0, 1])?.slice(s![1, .., ..;-1])?,
        ])
    });
    assert_eq!(unused_part.slice(s![0, .., 0]), array![0.0, 0.0, 0.0]);
}

#[test]
fn variables_may_have_any_layout() {
    let [a, mut b] = arrays([&[3, 4], &[4, 6]]);
    b.slice_collapse(s![..;-1, ..;2]);
    check([a.reversed_axes(), b], |tape, [a, b]| {
        Ok(vec![
            product::on(tape).map(a, b)?,
            matmul(tape, &a.t(), &b.slice(s![..;-1, 1..])?),
        ])
    });
}

fn cut() -> impl Strategy<Value = (isize, isize, bool)> {
    (
        0..3_isize,
        prop_oneof![Just(1_isize), Just(2), Just(-1), Just(-2)],
        any::<bool>(),
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn views_in_one_call_may_overlap_or_interleave(cuts in [cut(), cut(), cut(), cut()]) {
        check(arrays([&[5, 5]]), |tape, [x]| {
            let [a, b, c, d] = cuts.map(|(start, step, transposed)| {
                let end = start + step.abs() + 1;
                let view = x.slice(s![start..end;step, 2 - start..4 - start]).unwrap();
                if transposed { view.t() } else { view }
            });
            Ok(<[_; 2]>::from(cell::on(tape).map(a, b, c, d)?).into())
        });
    }
}

#[test]
fn every_reduction_over_any_axes() {
    for reduction in [Sum, Mean, Prod, Min, Max] {
        check(arrays([&[2, 3, 2], &[3, 1]]), |tape, [x, k]| {
            let total = product::on(tape).reduce(reduction, .., x, k)?;
            let (rows, each) = scaled_row::on(tape).reduce(reduction, 0, x, k.reshape(&[3])?)?;
            Ok(vec![
                product::on(tape).map(&total, k)?,
                product::on(tape).reduce(reduction, [2, 0], x, k)?,
                product::on(tape).reduce(reduction, [], x, k)?,
                rows,
                each,
                scaled_row::on(tape).reduce(reduction, .., x, 0.5)?.0,
                dropout::on(tape).reduce(reduction, 1, x, 0.2, Seed::new(1, 2))?,
            ])
        });
    }
}

#[test]
fn reductions_split_ties_and_survive_zeros() {
    let x = array![
        [1.0, 3.0, 3.0],
        [2.0, 0.0, 4.0],
        [0.0, 0.0, 5.0],
        [1.0, f64::NAN, 2.0]
    ]
    .into_dyn();
    let gradient = |reduction| {
        same_everywhere(|on| {
            let tape = Tape::new(on);
            let x = tape.variable(x.clone());
            let y = product::on(&tape).reduce(reduction, 1, &x, 1.0).unwrap();
            tape.backward(y, &x).unwrap().get(&x).unwrap().clone()
        })
    };
    assert_same(
        &gradient(Max),
        &array![
            [0.0, 0.5, 0.5],
            [0.0, 0.0, 1.0],
            [0.0, 0.0, 1.0],
            [0.0, 1.0, 0.0]
        ],
    );
    assert_same(
        &gradient(Min),
        &array![
            [1.0, 0.0, 0.0],
            [0.0, 1.0, 0.0],
            [0.5, 0.5, 0.0],
            [0.0, 1.0, 0.0]
        ],
    );
    assert_same(
        &gradient(Prod).select(Axis(0), &[0, 1, 2]),
        &array![[9.0, 3.0, 3.0], [0.0, 8.0, 0.0], [0.0, 0.0, 0.0]],
    );
}

#[test]
fn empty_arrays() {
    check(arrays([&[0, 3], &[3]]), |tape, [x, k]| {
        let [nothing, all] = k.split_sizes(0, [0, 3])?;
        Ok(vec![
            product::on(tape).reduce(Sum, 0, x, all)?,
            product::on(tape).reduce(Prod, .., x.t(), nothing)?,
        ])
    });
}

#[test]
fn narrow_variables_get_narrow_gradients() {
    let x = ArrayD::from_shape_fn(IxDyn(&[64, 2]), |index| {
        f16::from_f32((index[0] % 4 + index[1]) as f32)
    });
    for (reduction, expected) in [
        (Sum, [0.0, 4.0, 8.0, 12.0]),
        (Mean, [0.0, 0.0625, 0.125, 0.1875]),
        (Max, [0.0, 0.0, 0.0, 0.75]),
    ] {
        let found = same_everywhere(|on| {
            let tape = Tape::new(on);
            let x = tape.variable(x.clone());
            let stored = product::on(&tape)
                .reduce::<f32, _, _>(reduction, 0, &x, &x)
                .unwrap();
            let computed = half_square::on(&tape).reduce(reduction, 0, &x).unwrap();
            let grads = tape.backward([stored, computed], &x).unwrap();
            grads.get(&x).unwrap().slice(s![..4, 0]).mapv(f16::to_f32)
        });
        assert_eq!(found.to_vec(), expected, "{reduction:?}");
    }
}
