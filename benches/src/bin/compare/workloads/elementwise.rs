//! Elementwise kernels on dense arrays.

use std::f64::consts::FRAC_1_SQRT_2;

use ndarray::{Array1, Array2, Zip};

use super::{Calls, DROPPED, Job, SEED, matrix, plain_sigmoid};
use crate::kernels::exact;
use fused_kernel_benches::data::{Random, blank};

pub(super) fn axpby(n: usize) -> impl Job {
    let mut random = Random(1);
    Calls::<_, [Array1<f32>; 1]> {
        inputs: (random.normal(n), random.normal(n)),
        outputs: |(x, _)| [blank(x.dim())],
        fused: both!(k, |(x, y), [out]| k::axpby::map_into(2.5, x, 0.5, y, out)),
        allocating: Some(|(x, y)| exact::axpby::map(2.5, x, 0.5, y).map(drop)),
        zip: |(x, y), [out], threads| {
            for_each!(threads, Zip::from(out).and(x).and(y), |out, x, y| *out =
                2.5 * x + 0.5 * y);
        },
    }
    .job()
}

pub(super) fn bias_gelu(n: usize) -> impl Job {
    let (mut random, (rows, columns)) = (Random(2), matrix(n));
    Calls::<_, [Array2<f32>; 1]> {
        inputs: (random.normal((rows, columns)), random.normal(columns)),
        outputs: |(x, _)| [blank(x.dim())],
        fused: both!(k, |(x, bias), [out]| k::bias_gelu::map_into(x, bias, out)),
        allocating: Some(|(x, bias)| exact::bias_gelu::map(x, bias).map(drop)),
        zip: |(x, bias), [out], threads| {
            let zip = Zip::from(out).and(x).and_broadcast(bias);
            for_each!(threads, zip, |out, &x, &bias| *out =
                exact::bias_gelu(x, bias));
        },
    }
    .job()
}

pub(super) fn swiglu(n: usize) -> impl Job {
    let mut random = Random(3);
    Calls::<_, [Array1<f32>; 1]> {
        inputs: (random.normal(n), random.normal(n)),
        outputs: |(gate, _)| [blank(gate.dim())],
        fused: both!(k, |(gate, up), [out]| k::swiglu::map_into(gate, up, out)),
        allocating: Some(|(gate, up)| exact::swiglu::map(gate, up).map(drop)),
        zip: |(gate, up), [out], threads| {
            let zip = Zip::from(out).and(gate).and(up);
            for_each!(threads, zip, |out, &gate, up| *out =
                gate * plain_sigmoid(gate) * up);
        },
    }
    .job()
}

/// The outputs are the optimiser's state, and start as copies of the first three inputs.
pub(super) fn adamw(n: usize) -> impl Job {
    let mut random = Random(4);
    let variance = random.array(n, |random| random.gaussian().powi(2) + 0.1);
    Calls::<_, [Array1<f32>; 3]> {
        inputs: [
            random.normal(n),
            random.normal(n),
            variance,
            random.normal(n),
        ],
        outputs: |[p, m, v, _]| {
            [p, m, v].map(|start| {
                let mut state = blank(start.dim());
                state.assign(start);
                state
            })
        },
        fused: both!(k, |[.., g], [p, m, v]| k::adamw::map(p, m, v, g, 1e-3)),
        allocating: None,
        zip: |[.., g], [p, m, v], threads| {
            let zip = Zip::from(p).and(m).and(v).and(g);
            for_each!(threads, zip, |p, m, v, &g| exact::adamw(p, m, v, g, 1e-3));
        },
    }
    .job()
}

pub(super) fn black_scholes(n: usize) -> impl Job {
    let mut random = Random(5);
    Calls::<_, [Array1<f64>; 2]> {
        inputs: [(10.0, 50.0), (10.0, 50.0), (0.25, 2.0)]
            .map(|(low, high)| random.uniform(n, low, high)),
        outputs: |[s, ..]| [blank(s.dim()), blank(s.dim())],
        fused: both!(m, |[s, k, t], [call, put]| m::black_scholes::map_into(
            s,
            k,
            t,
            0.02,
            0.3,
            (call, put)
        )),
        allocating: Some(|[s, k, t]| exact::black_scholes::map(s, k, t, 0.02, 0.3).map(drop)),
        zip: |[s, k, t], [call, put], threads| {
            let cdf = |d: f64| 0.5 + 0.5 * libm::erf(d * FRAC_1_SQRT_2);
            let zip = Zip::from(call).and(put).and(s).and(k).and(t);
            for_each!(threads, zip, |call, put, &s: &f64, &k: &f64, &t: &f64| {
                let spread = 0.3 * t.sqrt();
                let d1 = ((s / k).ln() + 0.065 * t) / spread;
                let discounted = k * (-0.02 * t).exp();
                *call = s * cdf(d1) - discounted * cdf(d1 - spread);
                *put = *call - s + discounted;
            });
        },
    }
    .job()
}

pub(super) fn dropout(n: usize) -> impl Job {
    Calls::<_, [Array1<f32>; 1]> {
        inputs: [Random(6).normal(n)],
        outputs: |[x]| [blank(x.dim())],
        fused: both!(k, |[x], [out]| k::dropout::map_into(x, DROPPED, SEED, out)),
        allocating: Some(|[x]| exact::dropout::map(x, DROPPED, SEED).map(drop)),
        zip: |[x], [out], threads| {
            for_each!(threads, Zip::indexed(out).and(x), |index, out, x| {
                let kept = Random(index as u64).unit() >= DROPPED.into();
                *out = if kept { x / (1.0 - DROPPED) } else { 0.0 };
            });
        },
    }
    .job()
}
