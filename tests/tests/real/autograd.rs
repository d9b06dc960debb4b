//! The gradient of every real kernel that has one, against PyTorch's autograd in `f64`.

use std::io::Write;
use std::process::{Command, Stdio};

use fused_kernel::ndarray::{Array1, ArrayD, IxDyn};
use fused_kernel::prelude::*;
use fused_kernel_tests::*;

use crate::element_kernels::*;
use crate::row_kernels::*;

/// The calls of PyTorch to make, and the gradients that each should give.
#[derive(Default)]
struct Cases {
    requests: Vec<String>,
    /// The kernel, the tolerance, and all that its gradients hold.
    found: Vec<(&'static str, f64, Vec<f64>)>,
}

fn floats(outcome: &impl Outcome) -> Vec<f64> {
    let mut items = Vec::new();
    outcome.flatten(&mut items);
    let float = |item| {
        if let Item::Float(value, _) = item {
            Some(value)
        } else {
            None
        }
    };
    items.into_iter().filter_map(float).collect()
}

impl Cases {
    /// `arrays` are the inputs and then the cotangents.
    fn add<T: Outcome, R: Outcome>(
        &mut self,
        kernel: &'static str,
        tolerance: f64,
        arrays: &[&ArrayD<T>],
        vjp: impl Fn(On) -> R,
    ) {
        let arrays: Vec<_> = arrays
            .iter()
            .map(|array| format!("[{:?}, {:?}]", array.shape(), floats(*array)))
            .collect();
        self.requests
            .push(format!("[{kernel:?}, [{}]]\n", arrays.join(", ")));
        self.found
            .push((kernel, tolerance, floats(&same_on_cpus(tolerance, vjp))));
    }
}

/// Adds the kernels of `f32`, with their arrays stored as `$ty`.
macro_rules! stored_as {
    ($cases:ident, $narrow:expr, $tolerance:expr) => {
        let array = |shape: &[usize], seed| noise::<f32, _>(IxDyn(shape), seed).mapv($narrow);
        let [x, y, dy, dz] = [1, 2, 3, 4].map(|seed| array(&[2, 5, 67], seed));
        let [w, b] = [5, 6].map(|seed| array(&[67], seed));
        $cases.add("swiglu", $tolerance, &[&x, &w, &dy], |on| {
            swiglu::on(on).vjp(&x, &w, &dy)
        });
        $cases.add("rope", $tolerance, &[&x, &y, &w, &b, &dy, &dz], |on| {
            rope::on(on).vjp(&x, &y, &w, &b, (&dy, &dz))
        });
        $cases.add("add_norm", $tolerance, &[&x, &y, &w, &b, &dy], |on| {
            add_norm::on(on).vjp(&x, &y, &w, &b, 1e-5, (&dy, 0.5, -2.0))
        });
        $cases.add("causal_softmax", $tolerance, &[&x, &dy], |on| {
            causal_softmax::on(on).vjp(&x, &[0_usize, 1, 30, 64, 66], 1.5, &dy)
        });
        // PyTorch has other draws, so it is given the plain function's mask.
        let seed = Seed::new(1, 2);
        let mask = dropout::on(Reference)
            .map(&ArrayD::<f32>::ones(x.shape()), 0.25, seed)
            .unwrap()
            .mapv($narrow);
        $cases.add("dropout", $tolerance, &[&x, &mask, &dy], |on| {
            dropout::on(on).vjp(&x, 0.25, seed, &dy)
        });
    };
}

fn cases() -> Cases {
    let mut cases = Cases::default();
    stored_as!(cases, std::convert::identity, 2e-6);
    stored_as!(cases, f16::from_f32, 5e-4);
    stored_as!(cases, bf16::from_f32, 4e-3);

    let [x, w, dy] = [(&[9, 67][..], 1), (&[67], 2), (&[9, 67], 3)]
        .map(|(shape, seed)| noise::<f32, _>(IxDyn(shape), seed));
    cases.add("rms_norm", 2e-6, &[&x, &w, &dy], |on| {
        rms_norm::on(on).vjp(&x, &w, 1e-5, &dy)
    });

    let around = |middle: f64, len: usize, seed| {
        (middle + 0.2 * middle * noise::<f64, _>(len, seed)).into_dyn()
    };
    let [s, k, t, r, vol] = [
        (100.0, 67, 1),
        (100.0, 67, 2),
        (1.0, 67, 3),
        (0.05, 1, 4),
        (0.3, 67, 5),
    ]
    .map(|(middle, len, seed)| around(middle, len, seed));
    let [call, put] = [6, 7].map(|seed| noise::<f64, _>(67, seed).into_dyn());
    cases.add(
        "option_price",
        1e-12,
        &[&s, &k, &t, &r, &vol, &call, &put],
        |on| option_price::on(on).vjp(&s, &k, &t, &r, &vol, (&call, &put)),
    );
    cases
}

#[test]
fn every_kernel_with_a_gradient_has_a_case() {
    let found = cases().found;
    let source = concat!(
        include_str!("element_kernels.rs"),
        include_str!("row_kernels.rs")
    );
    let kernels = source
        .split("#[fused_kernel(")
        .skip(1)
        .map(|rest| rest.split_once("fn ").unwrap());
    let with_grad = kernels.filter(|(options, _)| options.contains("grad"));
    let mut names: Vec<_> = with_grad
        .map(|(_, rest)| rest.split_once('(').unwrap().0)
        .collect();
    let mut covered: Vec<_> = found.iter().map(|case| case.0).collect();
    names.sort_unstable();
    covered.sort_unstable();
    covered.dedup();
    assert_eq!(names, covered);
}

#[test]
#[ignore = "slow: runs PyTorch"]
fn gradients_are_pytorchs() {
    let cases = cases();
    let mut python = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()))
        .args(["-c", include_str!("autograd.py")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("PYTHON names a Python that has PyTorch");
    let sent = python
        .stdin
        .take()
        .unwrap()
        .write_all(cases.requests.concat().as_bytes());
    let output = python.wait_with_output().unwrap();
    assert!(
        output.status.success() && sent.is_ok(),
        "PYTHON must name a Python that has PyTorch"
    );

    let expected = String::from_utf8(output.stdout).unwrap();
    assert_eq!(expected.lines().count(), cases.found.len());
    for ((kernel, tolerance, found), expected) in cases.found.into_iter().zip(expected.lines()) {
        println!("{kernel}, within {tolerance}");
        let expected: Array1<f64> = expected
            .split(' ')
            .map(|value| value.parse().unwrap())
            .collect();
        assert_near(&found, &expected, tolerance);
    }
}
