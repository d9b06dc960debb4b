//! Each derivative's data and calls. The size is the number of rows, paths, points or images.
//! The peers check the results.

use fused_kernel::Seed;
use fused_kernel_benches::data::{Random, Tensors, blank};
use fused_kernel_suites::{Calls, Job, RivalKind, Values};
use ndarray::{Array0, Array1, Array2, Array4, arr1};

use crate::kernels;

const FORWARD: &str = "forward";
/// The length of the state of `selective_scan`.
const STATE: usize = 16;
/// The weight of each new value in `ewma`.
const ALPHA: f64 = 0.1;
const SEED: Seed = Seed::new(1, 0);

/// A derivative, and room for the forward call's result, which is not compared.
struct Outputs<D, F> {
    derivative: D,
    forward: F,
}

impl<D: Values, F> Values for Outputs<D, F> {
    fn append_to(&self, values: &mut Vec<f64>) {
        self.derivative.append_to(values);
    }

    fn outputs(&self) -> Vec<Vec<f64>> {
        self.derivative.outputs()
    }
}

type Matrix = Array2<f32>;
type Scan = Calls<[Matrix; 6], Outputs<(Matrix, Matrix, Matrix, Matrix, Matrix), Matrix>>;

fn scan_of(channels: usize, steps: usize) -> Scan {
    let mut random = Random(1);
    let [u, dt, cotangent] = [(); 3].map(|()| random.normal((channels, steps)));
    let [b, c] = [(); 2].map(|()| random.normal((steps, STATE)));
    let a = random.array((channels, STATE), |random| -0.5 - random.unit() as f32);
    Scan::new(
        [u, dt, a, b, c, cotangent],
        |inputs| Outputs {
            derivative: [0, 1, 2, 3, 4].map(|k| blank(inputs[k].dim())).into(),
            forward: blank(inputs[0].dim()),
        },
        |[u, dt, a, b, c, cotangent], out| {
            let (du, ddt, da, db, dc) = &mut out.derivative;
            kernels::selective_scan::vjp_into(u, dt, a, b, c, cotangent, (du, ddt, da, db, dc))
        },
    )
    .rival(FORWARD, RivalKind::Forward, |[u, dt, a, b, c, _], out| {
        kernels::selective_scan::map_into(u, dt, a, b, c, &mut out.forward)
    })
}

pub(super) fn selective_scan(channels: usize) -> impl Job {
    scan_of(channels, 512).peers(Tensors::list)
}

pub(super) fn selective_scan_10_steps(channels: usize) -> impl Job {
    scan_of(channels, 10)
}

pub(super) fn selective_scan_100000_steps(channels: usize) -> impl Job {
    scan_of(channels, 100_000)
}

type Ewma = Calls<[Array2<f64>; 2], Outputs<(Array2<f64>, Array0<f64>), Array2<f64>>>;

fn ewma_of(rows: usize, steps: usize) -> Ewma {
    let mut random = Random(2);
    Ewma::new(
        [(); 2].map(|()| random.uniform((rows, steps), -1.0, 1.0)),
        |[x, _]| Outputs {
            derivative: (blank(x.dim()), blank(())),
            forward: blank(x.dim()),
        },
        |[x, cotangent], out| {
            let (dx, dalpha) = &mut out.derivative;
            kernels::ewma::vjp_into(x, ALPHA, cotangent, (dx, dalpha))
        },
    )
    .rival(FORWARD, RivalKind::Forward, |[x, _], out| {
        kernels::ewma::map_into(x, ALPHA, &mut out.forward)
    })
}

pub(super) fn ewma(rows: usize) -> impl Job {
    ewma_of(rows, 1000).peers(Tensors::list)
}

pub(super) fn ewma_10_steps(rows: usize) -> impl Job {
    ewma_of(rows, 10)
}

pub(super) fn ewma_100000_steps(rows: usize) -> impl Job {
    ewma_of(rows, 100_000)
}

type Asian = Calls<(Array1<f32>, Array1<u32>), Outputs<(Array0<f32>, Array0<f32>), Array1<f32>>>;

fn asian_of(paths: usize, steps: u32) -> Asian {
    let (spot, strike, sigma, dt) = (100.0, 100.0, 0.2, 1.0 / steps as f32);
    Asian::new(
        (
            arr1(&[spot, strike, sigma, dt]),
            arr1(&[paths as u32, steps]),
        ),
        |(_, counts)| Outputs {
            derivative: (blank(()), blank(())),
            forward: blank(counts[0] as usize),
        },
        |(p, counts), out| {
            let (paths, steps) = (counts[0] as usize, counts[1]);
            let (delta, vega) = &mut out.derivative;
            let gradients = (delta, vega);
            kernels::asian::vjp_into(paths, p[0], p[1], p[2], p[3], steps, SEED, 1.0, gradients)
        },
    )
    .rival(FORWARD, RivalKind::Forward, |(p, counts), out| {
        kernels::asian::map_into(
            ..,
            p[0],
            p[1],
            p[2],
            p[3],
            counts[1],
            SEED,
            &mut out.forward,
        )
    })
}

pub(super) fn asian(paths: usize) -> impl Job {
    // Each peer draws its own paths.
    asian_of(paths, 64).peers(Tensors::list).within(0.03)
}

pub(super) fn asian_10_steps(paths: usize) -> impl Job {
    asian_of(paths, 10)
}

pub(super) fn asian_100000_steps(paths: usize) -> impl Job {
    asian_of(paths, 100_000)
}

pub(super) fn residual(points: usize) -> impl Job {
    let mut random = Random(3);
    let [x, y] = [(); 2].map(|()| random.uniform(points, -3.0, 3.0));
    Calls::<[Array1<f64>; 3], (Array1<f64>, Array2<f64>)>::new(
        [x, y, arr1(&[2.0, 0.3, 0.8, 0.1])],
        |[x, ..]| (blank(x.len()), blank((x.len(), 4))),
        |[x, y, p], (value, jacobian)| kernels::residual::jacobian_into(x, y, p, (value, jacobian)),
    )
    .rival(FORWARD, RivalKind::Forward, |[x, y, p], (value, _)| {
        kernels::residual::map_into(x, y, p, value)
    })
    .peers(Tensors::list)
}

/// Each image has 32 groups of 8 channels, of 32 x 32 pixels.
pub(super) fn group_norm(images: usize) -> impl Job {
    let mut random = Random(4);
    let [x, cotangent] = [(); 2].map(|()| random.normal((images, 32, 8, 1024)));
    let [gamma, beta] = [(); 2].map(|()| random.normal((32, 8)));
    Calls::<_, Outputs<(Array4<f32>, Matrix, Matrix), Array4<f32>>>::new(
        (x, gamma, beta, cotangent),
        |(x, gamma, ..)| Outputs {
            derivative: (blank(x.dim()), blank(gamma.dim()), blank(gamma.dim())),
            forward: blank(x.dim()),
        },
        |(x, gamma, beta, cotangent), out| {
            let (dx, dgamma, dbeta) = &mut out.derivative;
            kernels::group_norm::vjp_into(x, gamma, beta, cotangent, (dx, dgamma, dbeta))
        },
    )
    .rival(FORWARD, RivalKind::Forward, |(x, gamma, beta, _), out| {
        kernels::group_norm::map_into(x, gamma, beta, &mut out.forward)
    })
    .peers(Tensors::list)
}
