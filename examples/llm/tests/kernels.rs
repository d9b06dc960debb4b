//! The kernels against candle's own operations and its autograd.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use candle_core::{D, DType, Device, Result, Tensor, Var};
use fused_kernel::Generator;
use fused_kernel::rayon::ThreadPoolBuilder;
use fused_kernel_candle::Candle;
use llm::kernels::{attend, causal_softmax, dot, embed, rms_norm, rope, sample, swiglu};

/// A kernel, the same from candle's primitives, and shapes for their inputs.
struct Case {
    name: &'static str,
    ours: fn(&[Tensor]) -> Result<Tensor>,
    composed: fn(&[Tensor]) -> Result<Tensor>,
    shapes: &'static [&'static [usize]],
}

const CASES: [Case; 4] = [
    Case {
        name: "swiglu",
        ours: |x| Ok(swiglu::on(Candle).map(&x[0], &x[1])?),
        composed: |x| (&x[0] / (x[0].neg()?.exp()? + 1.0)?)?.broadcast_mul(&x[1]),
        shapes: &[&[3, 5, 67], &[5, 67]],
    },
    Case {
        name: "rms_norm",
        ours: |x| Ok(rms_norm::on(Candle).map(&x[0], &x[1], 0.01)?),
        composed: |x| {
            let root = (x[0].sqr()?.mean_keepdim(D::Minus1)? + 0.01)?.sqrt()?;
            x[0].broadcast_div(&root)?.broadcast_mul(&x[1])
        },
        shapes: &[&[3, 5, 131], &[131]],
    },
    Case {
        name: "rope",
        ours: |x| Ok(rope::on(Candle).map(&x[0], &x[1], &x[2])?),
        composed: |x| candle_nn::rotary_emb::rope_slow(&x[0], &x[1], &x[2]),
        shapes: &[&[2, 3, 5, 38], &[5, 19], &[5, 19]],
    },
    Case {
        name: "causal_softmax",
        ours: |x| {
            let (_, queries, keys) = x[0].dims3()?;
            Ok(causal_softmax::on(Candle).map(&x[0], keys - queries..keys, -0.75)?)
        },
        composed: |x| {
            let (_, queries, keys) = x[0].dims3()?;
            let seen = Tensor::tril2(keys, x[0].dtype(), &Device::Cpu)?;
            let mask = seen.narrow(0, keys - queries, queries)?.log()?;
            candle_nn::ops::softmax(&(&x[0] * -0.75)?.broadcast_add(&mask)?, D::Minus1)
        },
        shapes: &[&[3, 5, 70]],
    },
];

/// Values in -2..2 that differ with `seed`.
fn noise(shape: &[usize], seed: usize, dtype: DType) -> Result<Tensor> {
    let values = (0..shape.iter().product()).map(|i: usize| 2.0 * ((i * i + seed) as f64).sin());
    Tensor::from_iter(values, &Device::Cpu)?
        .reshape(shape)?
        .to_dtype(dtype)
}

type Arrange = fn(&Tensor) -> Result<Tensor>;

/// Differentiable ways to give a tensor other strides.
const LAYOUTS: [(&str, Arrange); 4] = [
    ("contiguous", |x| Ok(x.clone())),
    ("transposed", |x| {
        let last = x.rank() - 1;
        x.transpose(0, last)?.contiguous()?.transpose(0, last)
    }),
    ("narrowed", |x| {
        let padded = x.pad_with_zeros(D::Minus1, 3, 2)?.contiguous()?;
        padded.narrow(D::Minus1, 3, x.dim(D::Minus1)?)
    }),
    ("broadcast", |x| x.narrow(0, 1, 1)?.broadcast_as(x.shape())),
];

/// The result, then the gradient of each input, computed in `dtype` from values that `stored` holds exactly.
fn evaluate(
    op: fn(&[Tensor]) -> Result<Tensor>,
    shapes: &[&[usize]],
    arrange: Arrange,
    [stored, dtype]: [DType; 2],
) -> Result<Vec<Tensor>> {
    let variables = (shapes.iter().zip(1..))
        .map(|(shape, seed)| Var::from_tensor(&noise(shape, seed, stored)?.to_dtype(dtype)?))
        .collect::<Result<Vec<_>>>()?;
    let y = op(&variables
        .iter()
        .map(|x| arrange(x))
        .collect::<Result<Vec<_>>>()?)?;
    let cotangent = noise(y.dims(), 0, stored)?.to_dtype(dtype)?;
    let gradients = (&y * cotangent)?.backward()?;
    let gradients = variables
        .iter()
        .map(|x| gradients.get(x).expect("it has a gradient"));
    [&y].into_iter()
        .chain(gradients)
        .map(|x| x.to_dtype(DType::F64))
        .collect()
}

#[test]
fn values_and_gradients_match_candles_autograd_in_f64() -> Result<()> {
    let largest = |x: &Tensor| x.abs()?.max_all()?.to_scalar::<f64>();
    for (dtype, tolerance) in [(DType::F32, 1e-5), (DType::F16, 1e-3), (DType::BF16, 8e-3)] {
        // candle would sum a broadcast's gradient in the narrow type.
        let layouts = if dtype == DType::F32 {
            &LAYOUTS[..]
        } else {
            &LAYOUTS[..3]
        };
        for case in &CASES {
            for &(layout, arrange) in layouts {
                let got = evaluate(case.ours, case.shapes, arrange, [dtype; 2])?;
                let wanted = evaluate(case.composed, case.shapes, arrange, [dtype, DType::F64])?;
                for (i, (got, wanted)) in got.iter().zip(&wanted).enumerate() {
                    let errors = (got - wanted)?.abs()?.flatten_all()?.to_vec1::<f64>()?;
                    let bound = tolerance * largest(wanted)?;
                    let worst = errors.into_iter().max_by(f64::total_cmp).unwrap();
                    assert!(
                        worst <= bound,
                        "{}, {dtype:?}, {layout}: result {i} is off by {worst:e}, over {bound:e}",
                        case.name
                    );
                }
            }
        }
    }
    Ok(())
}

#[test]
fn embedding_matches_candles() -> Result<()> {
    let table = Var::from_tensor(&noise(&[9, 37], 0, DType::F32)?)?;
    let tokens = Tensor::new(&[8u32, 0, 8], &Device::Cpu)?;
    let [ours, candles] = [
        embed::on(Candle).map(&tokens, &table)?,
        table.embedding(&tokens)?,
    ];
    assert_eq!(ours.to_vec2::<f32>()?, candles.to_vec2::<f32>()?);
    let gradient = |y: Tensor| y.sqr()?.backward()?.get(&table).unwrap().to_vec2::<f32>();
    assert_eq!(gradient(ours)?, gradient(candles)?);
    Ok(())
}

#[test]
fn dot_products_match_a_matrix_product_in_f64() -> Result<()> {
    let (weights, x) = (
        noise(&[50, 131], 0, DType::F32)?,
        noise(&[131], 1, DType::F32)?,
    );
    let got = dot::on(Candle).map(&weights, &x)?.to_dtype(DType::F64)?;
    let wanted = (weights.to_dtype(DType::F64)?).matmul(&x.to_dtype(DType::F64)?.unsqueeze(1)?)?;
    let errors = (got - wanted.squeeze(1)?)?.to_vec1::<f64>()?;
    assert!(errors.iter().all(|error| error.abs() < 1e-4));
    Ok(())
}

#[test]
fn attention_matches_two_products_in_f64() -> Result<()> {
    for seen in [1, 7, 300] {
        let query = noise(&[2, 3, 18], 0, DType::F32)?;
        let cache = noise(&[2, 2, 300, 18], 1, DType::F32)?.narrow(2, 0, seen)?;
        let (keys, values) = (cache.narrow(1, 0, 1)?, cache.narrow(1, 1, 1)?);
        let got = attend::on(Candle).map(&query, &keys, &values, 0.25)?;
        let [keys, values] = [keys, values].map(|x| x.squeeze(1)?.to_dtype(DType::F64));
        let scores = (query.to_dtype(DType::F64)?.matmul(&keys?.t()?)? * 0.25)?;
        let wanted = candle_nn::ops::softmax(&scores, D::Minus1)?.matmul(&values?)?;
        let errors = (got.to_dtype(DType::F64)? - wanted)?.abs()?.flatten_all()?;
        assert!(errors.to_vec1::<f64>()?.iter().all(|&error| error < 1e-5));
    }
    Ok(())
}

#[test]
fn samples_follow_the_softmax() -> Result<()> {
    const DRAWS: usize = 100_000;
    let (logits, mut generator) = ([1f32, 3.0, -1.0, 3.0], Generator::new(0));
    let rows = Tensor::new(&logits, &Device::Cpu)?.broadcast_left(DRAWS)?;
    let mut draw = |temperature| {
        let (_, tokens) = sample::on(Candle).combine(1, &rows, .., temperature, &mut generator)?;
        tokens.to_vec1::<u32>()
    };
    assert_eq!(draw(0.0)?, [1; DRAWS]);
    let (tokens, weights) = (draw(2.0)?, logits.map(|logit| f64::from(logit / 2.0).exp()));
    for (token, weight) in (0..).zip(weights) {
        let wanted = DRAWS as f64 * weight / weights.iter().sum::<f64>();
        let count = tokens.iter().filter(|&&it| it == token).count();
        assert!(
            (count as f64 - wanted).abs() < 4.0 * wanted.sqrt(),
            "{count} of {token}"
        );
    }
    Ok(())
}

#[test]
fn empty_tensors_give_empty_results() -> Result<()> {
    for case in &CASES {
        let inputs = case.shapes.iter().map(|shape| noise(shape, 0, DType::F32));
        let mut inputs = inputs.collect::<Result<Vec<_>>>()?;
        inputs[0] = inputs[0].narrow(0, case.shapes[0][0], 0)?;
        assert_eq!(
            (case.ours)(&inputs)?.dims(),
            inputs[0].dims(),
            "{}",
            case.name
        );
    }
    Ok(())
}

#[test]
fn wrong_shapes_and_types_are_errors() -> Result<()> {
    let zeros = |shape: &[usize]| Tensor::zeros(shape, DType::F32, &Device::Cpu);
    let (x, row) = (zeros(&[4, 3])?, zeros(&[2])?);
    let wide = x.to_dtype(DType::F64)?;
    let (swiglu, rope) = (swiglu::on(Candle), rope::on(Candle));
    for (outcome, message) in [
        (swiglu.map(&x, &row), "kernel `swiglu`"),
        (swiglu.map(&wide, &wide), "or `bf16`, not `f64`"),
        (swiglu.map(&x, &wide), "`up` takes `f32`, not `f64`"),
        (rms_norm::on(Candle).map(&x, &row, 0.0), "but 2 in `weight`"),
        (rope.map(&x, &row, &row), "twice as long"),
        (rope.map(zeros(&[])?, &row, &row), "kernel `rope`"),
        (
            causal_softmax::on(Candle).map(&x, 4, 1.0),
            "failed at index 3",
        ),
        (embed::on(Candle).map(4, &x), "kernel `embed` failed"),
    ] {
        let error = outcome.unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    Ok(())
}

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: the system allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// How many arrays as large as `like` this thread allocates, to the nearest whole one.
fn arrays_allocated<T>(like: &Tensor, work: impl FnOnce() -> Result<T>) -> Result<(T, usize)> {
    let (before, size) = (ALLOCATED.get(), like.elem_count() * size_of::<f32>());
    let result = work()?;
    Ok((result, (ALLOCATED.get() - before + size / 2) / size))
}

/// Passes a tensor on, with a backward pass that allocates only its result.
struct Yardstick;

impl candle_core::CustomOp1 for Yardstick {
    fn name(&self) -> &'static str {
        "yardstick"
    }

    fn cpu_fwd(
        &self,
        x: &candle_core::CpuStorage,
        layout: &candle_core::Layout,
    ) -> Result<(candle_core::CpuStorage, candle_core::Shape)> {
        Ok((x.clone(), layout.shape().clone()))
    }

    fn bwd(&self, x: &Tensor, _: &Tensor, _: &Tensor) -> Result<Option<Tensor>> {
        x.zeros_like().map(Some)
    }
}

#[test]
fn strided_tensors_are_not_copied() -> Result<()> {
    let one_thread = ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    one_thread.install(|| {
        let variable = Var::from_tensor(&noise(&[8, 512, 256], 0, DType::F32)?)?;
        let x = variable.transpose(0, 1)?;
        let (row, half) = (noise(&[256], 1, DType::F32)?, noise(&[128], 2, DType::F32)?);
        let backward = |y: Tensor| arrays_allocated(&x, || y.backward()).map(|(_, count)| count);
        let candles_share = backward(x.apply_op1(Yardstick)?)?;
        for case in &CASES {
            let other = if case.name == "rope" { &half } else { &row };
            let inputs = [x.clone(), other.clone(), other.clone()];
            let (y, forward) = arrays_allocated(&x, || (case.ours)(&inputs))?;
            assert_eq!(forward, 1, "{}", case.name);
            assert_eq!(backward(y)?, candles_share, "{}", case.name);
        }
        Ok(())
    })
}
