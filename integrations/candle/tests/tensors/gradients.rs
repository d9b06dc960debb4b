//! `Tensor::backward` through kernels.

use std::thread;

use fused_kernel::Reduction;
use fused_kernel::prelude::*;
use fused_kernel_candle::Candle;
use fused_kernel_candle::candle_core::{CpuStorage, Layout, Shape};
use fused_kernel_candle::candle_core::{CustomOp1, DType, Device, Result, Tensor, Var};

use crate::kernels::*;
use crate::{
    Arrange, DEVICE, LAYOUTS, assert_close, assert_refused, elements, in_f64, noise, sent, tensor,
};

type Function<'f> = &'f dyn Fn(&[Tensor]) -> Result<Vec<Tensor>>;

/// The sum of the outputs' elements, each with a weight that any float type holds exactly.
fn loss(outputs: &[Tensor]) -> Result<Tensor> {
    let mut total = Tensor::new(0f64, &Device::Cpu)?;
    for (seed, output) in outputs.iter().enumerate() {
        let weights = (noise(output.dims(), seed + 10, DType::F64) * 8.0)?.round()?;
        total = (total + (in_f64(output) * weights)?.sum_all()?)?;
    }
    Ok(total)
}

/// Compares the outputs and the gradients of `ours`, on the device, with those of `composed`, in `f64`.
#[track_caller]
fn assert_same(inputs: &[Tensor], arrange: Arrange, ours: Function, composed: Function) {
    let evaluate = |function: Function, dtype: Option<DType>, device: &Device| {
        let variable = |x: &Tensor| Var::from_tensor(&x.to_dtype(dtype.unwrap_or(x.dtype()))?);
        let variables = inputs.iter().map(variable).collect::<Result<Vec<_>>>()?;
        let arranged = variables.iter().map(|x| arrange(x)?.to_device(device));
        let mut results = function(&arranged.collect::<Result<Vec<_>>>()?)?;
        let gradients = loss(&results)?.backward()?;
        for x in &variables {
            results.push(
                gradients
                    .get(x)
                    .cloned()
                    .map_or_else(|| x.zeros_like(), Ok)?,
            );
        }
        Result::Ok(results)
    };
    let got = evaluate(ours, None, &DEVICE).unwrap();
    let wanted = evaluate(composed, Some(DType::F64), &Device::Cpu).unwrap();
    assert_eq!(got.len(), wanted.len());
    for (got, wanted) in got.iter().zip(&wanted) {
        assert_close(got, wanted);
    }
}

fn inputs(shapes: &[&[usize]], dtype: DType) -> Vec<Tensor> {
    let input = |(seed, shape): (usize, &&[usize])| noise(shape, seed + 1, dtype);
    shapes.iter().enumerate().map(input).collect()
}

#[test]
fn elements_broadcast_in_every_type_and_layout() {
    for dtype in [DType::F32, DType::F64, DType::F16, DType::BF16] {
        // candle would sum the gradient of its own broadcast in the narrow type.
        let layouts = if dtype.size_in_bytes() == 2 { 3 } else { 4 };
        for &arrange in &LAYOUTS[..layouts] {
            assert_same(
                &inputs(&[&[3, 5, 19], &[5, 1]], dtype),
                arrange,
                &|x| Ok(vec![lever::on(Candle).map(&x[0], &x[1], 0.5)?]),
                &|x| Ok(vec![composed_lever(&x[0], &x[1], 0.5)?]),
            );
        }
    }
}

#[test]
fn rows() {
    for (dtype, layouts) in [(DType::F32, 4), (DType::BF16, 3)] {
        for &arrange in &LAYOUTS[..layouts] {
            assert_same(
                &inputs(&[&[3, 2, 37], &[37]], dtype),
                arrange,
                &|x| Ok(vec![rms_norm::on(Candle).map(&x[0], &x[1], 0.25)?]),
                &|x| Ok(vec![composed_rms_norm(&x[0], &x[1], 0.25)?]),
            );
        }
    }
}

fn fused_many(x: &[Tensor]) -> Result<[Tensor; 2]> {
    let (first, count, second) = many::on(Candle).map(&x[0], &x[1], &x[2], &x[3], &x[4], &x[5])?;
    assert!(!count.track_op() && count.dtype() == DType::U32);
    Ok([first, second])
}

const SIX_SHAPES: [&[usize]; 6] = [&[2, 3], &[3], &[2, 1], &[], &[4, 1, 1], &[2, 3]];

#[test]
fn any_of_many_inputs_and_outputs() {
    let all = inputs(&SIX_SHAPES, DType::F64);
    // The bits of `tracked` say which inputs depend on a variable.
    for tracked in [0b111111, 0b101111, 0b111100, 0b100101, 0b010010, 0b001000] {
        for used in [0..2, 0..1, 1..2] {
            let on = |function: fn(&[Tensor]) -> Result<[Tensor; 2]>, x: &[Tensor]| {
                let input = |i: usize| match tracked >> i & 1 {
                    1 => x[i].clone(),
                    _ => x[i].detach(),
                };
                Ok(function(&Vec::from_iter((0..6).map(input)))?[used.clone()].to_vec())
            };
            assert_same(&all, LAYOUTS[0], &|x| on(fused_many, x), &|x| {
                on(composed_many, x)
            });
        }
    }
}

#[test]
fn one_tensor_may_be_several_inputs_and_calls_may_follow_each_other() {
    let twice = |function: fn(&[Tensor]) -> Result<[Tensor; 2]>, x: &[Tensor]| {
        let [y, z] = function(&[0, 1, 0, 0, 1, 1].map(|i| x[i].clone()))?;
        Ok(function(&[&y, &z, &x[0], &y, &z, &z].map(Tensor::clone))?.to_vec())
    };
    let x = inputs(&[&[5], &[5]], DType::F64);
    assert_same(&x, LAYOUTS[0], &|x| twice(fused_many, x), &|x| {
        twice(composed_many, x)
    });
}

/// Passes a tensor on, and has no gradient.
struct Dead;

impl CustomOp1 for Dead {
    fn name(&self) -> &'static str {
        "dead"
    }

    fn cpu_fwd(&self, x: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        Ok((x.clone(), layout.shape().clone()))
    }
}

#[test]
fn backward_passes_over_one_graph_do_not_mix() -> Result<()> {
    let variables = inputs(&SIX_SHAPES, DType::F64).into_iter();
    let variables = Vec::from_iter(variables.map(|x| Var::from_tensor(&x).unwrap()));
    let ours = fused_many(&Vec::from_iter(variables.iter().map(|x| sent(x))))?;
    let composed = composed_many(&Vec::from_iter(
        variables.iter().map(|x| x.as_tensor().clone()),
    ))?;

    // In one of the two orders, the pass stops after it has reached the other output.
    let dead = ours[0].to_device(&Device::Cpu)?.apply_op1(Dead)?;
    for outputs in [[dead.clone(), ours[1].clone()], [ours[1].clone(), dead]] {
        assert_refused(loss(&outputs)?.backward(), "dead");
    }
    let rounds = if DEVICE.is_cpu() { 50 } else { 3 };
    let compare = |output: usize| {
        let gradients = |y: &Tensor| loss(std::slice::from_ref(y)).unwrap().backward().unwrap();
        let wanted = gradients(&composed[output]);
        for _ in 0..rounds {
            let got = gradients(&ours[output]);
            for x in [0, 2, 5].map(|i| &variables[i]) {
                assert_close(got.get(x).unwrap(), wanted.get(x).unwrap());
            }
        }
    };
    compare(0);
    thread::scope(|scope| {
        scope.spawn(|| compare(0));
        compare(1);
    });
    Ok(())
}

#[test]
fn reductions() {
    type Composed = fn(&Tensor) -> Result<Tensor>;
    let over_outer_axes: [(Reduction, Composed); 5] = [
        (Sum, |y| y.sum((0, 2))),
        (Mean, |y| y.mean((0, 2))),
        (Max, |y| y.max(2)?.max(0)),
        (Min, |y| y.min(2)?.min(0)),
        (Prod, |y| {
            let y = (y.get(0)? * y.get(1)?)?;
            y.get_on_dim(1, 0)? * y.get_on_dim(1, 1)?
        }),
    ];
    for dtype in [DType::F64, DType::BF16] {
        let x = inputs(&[&[2, 4, 2], &[4, 1]], dtype);
        for (reduction, composed) in over_outer_axes {
            assert_same(
                &x,
                LAYOUTS[0],
                &|x| {
                    Ok(vec![lever::on(Candle).reduce(
                        reduction,
                        [2, 0],
                        &x[0],
                        &x[1],
                        0.5,
                    )?])
                },
                &|x| Ok(vec![composed(&composed_lever(&x[0], &x[1], 0.5)?)?]),
            );
        }
        assert_same(
            &x,
            LAYOUTS[0],
            &|x| {
                Ok(vec![lever::on(Candle).reduce(
                    Mean,
                    ..,
                    &x[0],
                    &x[1],
                    0.5,
                )?])
            },
            &|x| Ok(vec![composed_lever(&x[0], &x[1], 0.5)?.mean_all()?]),
        );
    }
}

#[test]
fn ties_share_an_extreme_and_one_zero_takes_a_product() -> Result<()> {
    let y = Var::new(&[3f32, 0.0, 3.0], &DEVICE)?;
    for (reduction, wanted) in [(Max, [0.5, 0.0, 0.5]), (Prod, [0.0, 9.0, 0.0])] {
        let total = lever::on(Candle).reduce(reduction, .., 1.0, &y, 0.0)?;
        assert_eq!(elements(total.backward()?.get(&y).unwrap()), wanted);
    }
    Ok(())
}

#[test]
fn a_whole_array_gets_a_scatter_add() {
    let rows = Tensor::new(&[4i64, 0, 4], &Device::Cpu).unwrap();
    assert_same(
        &inputs(&[&[5, 7]], DType::F32),
        LAYOUTS[1],
        &|x| {
            Ok(vec![look_up::on(Candle).map(
                sent(&rows.unsqueeze(1)?),
                7,
                &x[0],
            )?])
        },
        &|x| Ok(vec![x[0].contiguous()?.embedding(&rows)?]),
    );
}

#[test]
fn a_shared_output_gets_a_gradient() {
    let segments = Tensor::new(&[2u32, 0, 2, 2, 0], &Device::Cpu).unwrap();
    let held = Tensor::new(&[1f32, 2.0, 3.0], &Device::Cpu).unwrap();
    assert_same(
        &inputs(&[&[5]], DType::F32),
        LAYOUTS[2],
        &|x| {
            let mut sums = sent(&held.copy()?);
            let earlier = sums.clone();
            let y = segment_sums::on(Candle).map(sent(&segments), &x[0], &mut sums)?;
            assert_eq!(elements(&earlier), elements(&sums));
            Ok(vec![sums, y])
        },
        &|x| {
            let sums = in_f64(&held).index_add(&segments, &x[0].sqr()?, 0)?;
            Ok(vec![sums, (&x[0] * 3.0)?])
        },
    );
}

#[test]
fn random_numbers_are_drawn_again() -> Result<()> {
    let x = Var::new(&[1f32; 64], &DEVICE)?;
    let y = dropout::on(Candle).map(&x, &mut Generator::new(3))?;
    assert_eq!(elements(y.backward()?.get(&x).unwrap()), elements(&y));
    assert!(elements(&y).contains(&0.0) && elements(&y).contains(&2.0));
    Ok(())
}

#[test]
fn backward_fails_where_there_is_no_gradient() -> Result<()> {
    let x = Var::new(&[1f32, 2.0], &DEVICE)?;
    let (y, ..) = masked::on(Candle).map(true, &x, Absent)?;
    assert_eq!(elements(&y), [1.0, 2.0]);
    assert_refused(
        y.backward(),
        "kernel `masked`: `x` depends on a variable, but the kernel has no gradient; add the `grad` option, or pass `x.detach()`",
    );
    let (highest, _) = peak::on(Candle).combine(.., &x, ..)?;
    assert_refused(highest.backward(), "`combine` has no gradient");

    let eps = Var::new(0.5f32, &Device::Cpu)?;
    let normalise = |eps: &Tensor| rms_norm::on(Candle).map(&x, &x, sent(eps));
    assert_refused(
        normalise(&eps)?.backward(),
        "`eps` depends on a variable, but `grad(..)` leaves it out",
    );
    for cut in [eps.detach(), eps.floor()?] {
        assert!(normalise(&cut)?.backward()?.get(&x).is_some());
    }

    let gradient = lever::on(Candle)
        .map(&x, &x, 0.0)?
        .backward()?
        .remove(&x)
        .unwrap();
    assert_eq!(elements(&gradient), [3.0, 12.0]);
    assert_refused(gradient.backward(), "a derivative has no gradient");
    Ok(())
}

#[test]
fn a_write_that_would_cut_or_spoil_a_gradient_is_refused() -> Result<()> {
    let (x, mut plain) = (Var::new(&[1f32, 2.0], &DEVICE)?, tensor(&[0f32; 2]));
    assert_refused(
        lever::on(Candle).map_into(&x, 1.0, 0.0, &mut plain),
        "only a new result has a gradient; pass `x.detach()`",
    );
    assert_refused(
        lever::on(Candle).update(&mut plain, &x, 1.0),
        "`x` is written from `y`, which depends on a variable",
    );
    let mut y = lever::on(Candle).map(&x, 1.0, 0.0)?;
    assert_refused(
        lever::on(Candle).update(&mut y, 2.0, 1.0),
        "`x` is written, but `backward` may need its values",
    );
    let add = segment_sums::on(Candle);
    assert_refused(
        add.map(0, &x, &mut plain.narrow(0, 0, 1)?),
        "that it is a view of",
    );
    assert_refused(add.map(0, &y, &x), "a variable cannot depend on another");
    assert_eq!(
        [x.as_tensor(), &y, &plain].map(elements),
        [[1.0, 2.0], [1.0, 4.0], [0.0; 2]]
    );
    Ok(())
}
