//! The custom ops against candle's own operations and its autograd.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use candle_core::{D, DType, Device, Result, Tensor, Var};
use fused_kernel::rayon::ThreadPoolBuilder;
use llm::ops;

/// An op, the same from candle's primitives, and shapes for their inputs.
struct Case {
    name: &'static str,
    ours: fn(&[Tensor]) -> Result<Tensor>,
    composed: fn(&[Tensor]) -> Result<Tensor>,
    shapes: &'static [&'static [usize]],
}

const CASES: [Case; 4] = [
    Case {
        name: "swiglu",
        ours: |x| ops::swiglu(&x[0], &x[1]),
        composed: |x| (&x[0] / (x[0].neg()?.exp()? + 1.0)?)?.broadcast_mul(&x[1]),
        shapes: &[&[3, 5, 67], &[5, 67]],
    },
    Case {
        name: "rms_norm",
        ours: |x| ops::rms_norm(&x[0], &x[1], 0.01),
        composed: |x| {
            let root = (x[0].sqr()?.mean_keepdim(D::Minus1)? + 0.01)?.sqrt()?;
            x[0].broadcast_div(&root)?.broadcast_mul(&x[1])
        },
        shapes: &[&[3, 5, 131], &[131]],
    },
    Case {
        name: "rope",
        ours: |x| ops::rope(&x[0], &x[1], &x[2]),
        composed: |x| candle_nn::rotary_emb::rope_slow(&x[0], &x[1], &x[2]),
        shapes: &[&[2, 3, 5, 38], &[5, 19], &[5, 19]],
    },
    Case {
        name: "causal_softmax",
        ours: |x| ops::causal_softmax(&x[0], -0.75),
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
    for (outcome, message) in [
        (ops::swiglu(&x, &row), "kernel `swiglu`"),
        (
            ops::swiglu(&wide, &wide),
            "unsupported dtype F64 for op swiglu",
        ),
        (ops::swiglu(&x, &wide), "expected: F32, got: F64"),
        (ops::rms_norm(&x, &row, 0.0), "but 2 in `weight`"),
        (ops::rope(&x, &row, &row), "twice as long"),
        (ops::rope(&zeros(&[])?, &row, &row), "kernel `rope`"),
        (ops::causal_softmax(&x, 1.0), "a key for each query"),
        (ops::causal_softmax(&row, 1.0), "a key for each query"),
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
