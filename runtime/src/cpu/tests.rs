//! Tests that need calls or kernels which the macro does not write.

use ndarray::{Array4, ArrayD, ShapeBuilder};

use super::Serial;
use super::plan::admit;
use crate::abi::{Addressing, Frame, Kernel, KernelKind, Operand, Role};
use crate::args::{Readable, Writable};
use crate::backend::{Backend, Variant};
use crate::call::{Arg, ArgKind, Call, CallKind, Element, HostMemory, Seed};
use crate::shape::{Strides, bind};

/// The build script would compile a kernel that it can read here for the GPU, in every user's build.
macro_rules! define {
    ($name:ident) => {
        #[crate::fused_kernel(types(T = [f32]))]
        fn $name(x: T, bias: Option<T>, total: &mut T) -> T {
            *total += x;
            x + bias.unwrap_or(0.0)
        }
    };
}
define!(each_role);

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

/// With `x` and `y` of `[m, p, n]` and a scratch operand `s` of `[m, m, n]`: sets `s[i, j, k]` to
/// `x[i, 0, k] * x[j, 1, k]`, and then `y[i, j, k]` to `x[i, j, k] + s[i, m - 1 - i, k]`.
///
/// # Safety
/// The frame is for those operands, laid out for `across` or for `along`.
unsafe fn rank_three<const ACROSS: bool>(frame: &Frame<'_>) {
    let &[m, p, n] = frame.dims else {
        panic!("there are three dimensions")
    };
    for row in 0..frame.count {
        let at = |operand: usize, index: [usize; 3]| {
            let view = frame.views[operand];
            let first = view.at::<f32>(if operand == 2 && !ACROSS { 0 } else { row });
            let offsets = index.iter().zip(view.strides).map(|(&i, s)| i as isize * s);
            first.wrapping_offset(offsets.sum())
        };
        // SAFETY: each index is inside its operand's core dimensions.
        unsafe {
            for (i, j, k) in ndarray::indices((m, m, n)) {
                *at(2, [i, j, k]) = *at(0, [i, 0, k]) * *at(0, [j, 1, k]);
            }
            for (i, j, k) in ndarray::indices((m, p, n)) {
                *at(1, [i, j, k]) = *at(0, [i, j, k]) + *at(2, [i, m - 1 - i, k]);
            }
        }
    }
}

#[test]
fn operands_and_scratch_may_have_any_core_dimensions() {
    let like = <each_role as Variant<f32>>::kernel();
    let operand = |role, core| Operand {
        role,
        addressing: Addressing::PerRow,
        core,
        ..like.operands[0]
    };
    let kernel = Box::leak(Box::new(Kernel {
        kind: KernelKind::Rows,
        operands: vec![
            operand(Role::In, &[0, 1, 2]),
            operand(Role::Out, &[0, 1, 2]),
            operand(Role::Scratch, &[0, 0, 2]),
        ]
        .leak(),
        dims: &["m", "p", "n"],
        across: Some([rank_three::<true>; 3]),
        along: Some([rank_three::<false>; 3]),
        hoisted: &[],
        shadowed: Default::default(),
        ..*like
    }));
    // Many short rows go across the lanes, and few go along them. Each layout is direct in one of the two.
    for (rows, is_transposed) in [(20, false), (20, true), (3, false), (3, true)] {
        let x = Array4::from_shape_fn((rows, 3, 2, 5).set_f(is_transposed), |(r, i, j, k)| {
            (r * 30 + i * 10 + j * 5 + k) as f32
        });
        let expected = Array4::from_shape_fn(x.dim(), |(r, i, j, k)| {
            x[[r, i, j, k]] + x[[r, i, 0, k]] * x[[r, 2 - i, 1, k]]
        });
        let mut y = Array4::<f32>::zeros(x.dim().set_f(is_transposed));
        let args = [x.arg(), y.arg_mut()];
        Serial
            .launch(Call::new(kernel, CallKind::Map, Seed::default(), &mut {
                args
            }))
            .unwrap();
        assert_eq!(y, expected, "{rows} rows, transposed: {is_transposed}");
    }
}
