//! Holds the dense path to the checks of `bind`, which it repeats.

use ndarray::{ArrayD, ShapeBuilder};

use super::plan::admit;
use crate::args::{Data, DataMut};
use crate::backend::Variant;
use crate::call::{Arg, ArgKind, Call, CallKind, Element, HostMemory, Seed};
use crate::shape::{Strides, bind};

#[crate::fused_kernel(types(T = [f32]))]
fn each_role(x: T, bias: Option<T>, total: &mut T) -> T {
    *total += x;
    x + bias.unwrap_or(0.0)
}

const SHAPES: [&[usize]; 10] = [
    &[],
    &[1],
    &[1, 1, 1],
    &[0],
    &[3],
    &[6],
    &[1, 3],
    &[3, 1],
    &[2, 3],
    &[1, 2, 3],
];

/// A seeded number below `len`.
fn choose(state: &mut u64, len: usize) -> usize {
    *state = state
        .wrapping_mul(6_364_136_223_846_793_005)
        .wrapping_add(1);
    (*state >> 33) as usize % len
}

/// Usually an argument of this kind, and otherwise of any.
fn argument<'a>(state: &mut u64, usual: usize, array: &'a mut ArrayD<f32>) -> Arg<'a, HostMemory> {
    let is_usual = choose(state, 4) != 0;
    match if is_usual { usual } else { choose(state, 6) } {
        0 => (*array).arg(),
        1 => array.arg_mut(),
        2 => Arg::fresh(f32::TYPE),
        3 => Arg::scalar(1f32),
        4 => Arg::scalar(1f64),
        _ => Arg::absent(),
    }
}

#[test]
fn bind_agrees_with_every_call_that_is_admitted() {
    let (kernel, state) = (<each_role as Variant<f32>>::kernel(), &mut 7);
    assert_eq!(kernel.shadowed_helper(), None);
    let (mut admitted, mut invalid) = (0, 0);
    for _ in 0..30_000 {
        let common = choose(state, SHAPES.len());
        let mut arrays = [(); 4].map(|()| {
            let shape = [common, choose(state, SHAPES.len())][choose(state, 3) / 2];
            ArrayD::zeros(SHAPES[shape].set_f(choose(state, 6) == 0))
        });
        let usual = [0, 0, 1, 1 + choose(state, 2)].into_iter().zip(&mut arrays);
        let mut args: Vec<_> = usual
            .map(|(kind, array)| argument(state, kind, array))
            .collect();
        let kind = [CallKind::Map, CallKind::Update][choose(state, 2)];
        let call = Call::new(kernel, kind, Seed::default(), &mut args);
        let described: Vec<_> = call
            .args
            .iter()
            .map(|arg| (arg.kind(), arg.shape()))
            .collect();
        let bound = bind(&call);
        invalid += usize::from(bound.is_err());
        let Some((shape, count)) = admit(&call, true) else {
            continue;
        };
        admitted += 1;
        let bound = bound.unwrap_or_else(|error| panic!("{kind:?} {described:?}: {error}"));
        assert_eq!(
            (shape, count),
            (&*bound.shape, bound.count),
            "{described:?}"
        );
        // The dense path reads one element of an input that has only one, and steps through any other array.
        let whole = crate::shape::standard_strides(shape);
        for (arg, strides) in call.args.iter().zip(Strides::of_each(&call, &bound)) {
            let is_one = arg.shape().iter().all(|&len| len == 1);
            let steps = !is_one || matches!(arg.kind(), ArgKind::Unique | ArgKind::Fresh);
            for axis in (0..shape.len()).filter(|&axis| shape[axis] > 1) {
                assert_eq!(
                    strides.outer[axis],
                    whole[axis] * isize::from(steps),
                    "{described:?}"
                );
            }
        }
    }
    assert!(
        admitted > 1000 && invalid > 1000,
        "{admitted} admitted, {invalid} invalid"
    );
}
