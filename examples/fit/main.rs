//! Fits a predator-prey model to noisy counts by Gauss-Newton, with the Jacobian of its ODE solver.
//!
//! `cargo run --release --example fit [PICTURE.svg]`

mod chart;
#[cfg(test)]
mod tests;

use std::array::from_fn;
use std::process::ExitCode;

use fused_kernel::Error;
use fused_kernel::ndarray::{Array1, Array2, ArrayD};
use fused_kernel::prelude::*;

/// The four rates of the Lotka-Volterra equations, and the two populations at the start.
type Parameters = [f64; 6];

const NAMES: [&str; 6] = [
    "births",
    "hunting",
    "deaths",
    "feeding",
    "prey",
    "predators",
];
const TRUTH: Parameters = [0.55, 0.028, 0.8, 0.024, 33.0, 6.0];
const GUESS: Parameters = [0.7, 0.03, 0.75, 0.03, 20.0, 10.0];
const YEARS: f64 = 24.0;
const COUNTS: usize = 49;
/// The standard deviation of a count's logarithm.
const NOISE: f64 = 0.15;

/// The logarithms of the populations at each of some rising times, by the classical Runge-Kutta method.
/// It takes the parameters' logarithms too, so that no step of the fit can make one negative.
#[fused_kernel(jacobian(logs))]
fn solve(times: &[f64], logs: [f64; 6], #[out] populations: &mut [[f64; 2]]) {
    let [births, hunting, deaths, feeding, ..] = logs.map(f64::exp);
    let slope = |y: [f64; 2]| [births - hunting * y[1].exp(), feeding * y[0].exp() - deaths];
    let (mut y, mut now) = ([logs[4], logs[5]], 0.0);
    for (out, &time) in populations.iter_mut().zip(times) {
        while now < time {
            let h = (time - now).min(0.05);
            let moved = |k: [f64; 2], by: f64| [y[0] + by * k[0], y[1] + by * k[1]];
            let k1 = slope(y);
            let k2 = slope(moved(k1, h / 2.0));
            let k3 = slope(moved(k2, h / 2.0));
            let k4 = slope(moved(k3, h));
            y = moved(
                [0, 1].map(|i| k1[i] + 2.0 * (k2[i] + k3[i]) + k4[i]),
                h / 6.0,
            );
            now += h;
        }
        *out = y;
    }
}

#[fused_kernel]
fn with_noise(x: f64, deviation: f64, rng: &mut Rng) -> f64 {
    x + deviation * rng.normal::<f64>()
}

/// The logarithms of the counts of prey and predators, and when they were taken.
struct Survey {
    times: Array1<f64>,
    counts: ArrayD<f64>,
}

impl Survey {
    fn simulated() -> Result<Self, Error> {
        let times = Array1::linspace(0.0, YEARS, COUNTS);
        let exact = solve::map(&times, &TRUTH.map(f64::ln))?;
        let counts = with_noise::map(&exact, NOISE, Seed::new(1, 0))?;
        Ok(Self { times, counts })
    }

    /// The root mean square of the residuals.
    fn misfit(&self, logs: &Parameters) -> Result<f64, Error> {
        let residuals = solve::map(&self.times, logs)? - &self.counts;
        Ok((residuals.pow2().sum() / residuals.len() as f64).sqrt())
    }

    /// The change of the parameters' logarithms that would fit best if the model were linear in them.
    fn gauss_newton_step(&self, logs: &Parameters) -> Result<Parameters, Error> {
        let (model, slopes) = solve::jacobian(&self.times, logs)?; // [49, 2] and [49, 2, 6]
        let residuals = Array1::from_iter(&self.counts - model);
        let slopes = Array2::from_shape_fn((residuals.len(), 6), |(row, by)| {
            slopes[[row / 2, row % 2, by]]
        });
        Ok(solve_linear(
            slopes.t().dot(&slopes),
            slopes.t().dot(&residuals),
        ))
    }

    /// Improves the guess until that gains nothing, and shows each step to `report`.
    fn fit(&self, mut report: impl FnMut(usize, f64, &Parameters)) -> Result<Parameters, Error> {
        let mut logs = GUESS.map(f64::ln);
        let mut misfit = self.misfit(&logs)?;
        'steps: for number in 0..50 {
            report(number, misfit, &logs.map(f64::exp));
            let step = self.gauss_newton_step(&logs)?;
            // Far from the answer, a whole step can overshoot.
            for halvings in 0..10 {
                let tried = from_fn(|at| logs[at] + step[at] / f64::from(1 << halvings));
                let less = self.misfit(&tried)?;
                if less < misfit * (1.0 - 1e-6) {
                    (logs, misfit) = (tried, less);
                    continue 'steps;
                }
            }
            break;
        }
        Ok(logs.map(f64::exp))
    }
}

/// Solves `a x = b` by Gauss-Jordan elimination, which needs no pivoting since `a` is positive definite.
fn solve_linear(mut a: Array2<f64>, mut b: Array1<f64>) -> Parameters {
    for pivot in 0..b.len() {
        let pivot_row = a.row(pivot).to_owned();
        for row in (0..b.len()).filter(|row| *row != pivot) {
            let factor = a[[row, pivot]] / pivot_row[pivot];
            a.row_mut(row).scaled_add(-factor, &pivot_row);
            b[row] -= factor * b[pivot];
        }
    }
    from_fn(|at| b[at] / a[[at, at]])
}

fn run(path: &str) -> Result<(), Box<dyn std::error::Error>> {
    let survey = Survey::simulated()?;
    let columns = |values: &Parameters| values.map(|value| format!("{value:11.4}")).concat();
    println!(
        " step  misfit{}",
        NAMES.map(|name| format!("{name:>11}")).concat()
    );
    let fitted =
        survey.fit(|step, misfit, now| println!("{step:5}  {misfit:.4}{}", columns(now)))?;
    println!(
        "truth  {:.4}{}",
        survey.misfit(&TRUTH.map(f64::ln))?,
        columns(&TRUTH)
    );

    let times = Array1::linspace(0.0, YEARS, 400);
    let [before, after] = [GUESS, fitted].map(|it| solve::map(&times, &it.map(f64::ln)));
    let picture = chart::draw(
        (&survey.times, &survey.counts.exp()),
        &times,
        &before?.exp(),
        &after?.exp(),
    );
    std::fs::write(path, picture).map_err(|error| format!("cannot write {path}: {error}"))?;
    println!("\nwrote {path}");
    Ok(())
}

fn main() -> ExitCode {
    let path = std::env::args().nth(1).unwrap_or("fit.svg".into());
    run(&path).map_or_else(
        |error| {
            eprintln!("fit: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
