//! Checks and times the contenders of one workload, in alternating rounds.

use std::time::Duration;

use anyhow::{Context, Result};
use fused_kernel_benches::expected::Expected;
use fused_kernel_benches::peers::Peers;
use fused_kernel_benches::{best_seconds, heap};

use crate::{Job, LOOP, Rival, RivalKind, Workload};

const ROUNDS: usize = 3;

/// Each contender's best time for one call, in seconds.
pub(crate) struct Row {
    pub(crate) workload: &'static str,
    pub(crate) size: usize,
    pub(crate) ours: f64,
    pub(crate) rivals: Vec<(Rival, f64)>,
    pub(crate) peers: Vec<(String, f64)>,
}

/// Compares the kernel's outputs with each rival's, and returns them.
pub(crate) fn check(job: &mut dyn Job) -> Result<Expected> {
    let mut expected = Expected::new(job.results(0)?);
    expected.tolerance = job.tolerance().unwrap_or(expected.tolerance);
    for (position, rival) in job.rivals().iter().enumerate() {
        let results = job.results(position + 1)?;
        if rival.kind != RivalKind::Forward {
            let checked = expected.check(&results);
            checked.with_context(|| format!("`{}` disagrees with the kernel", rival.name))?;
        }
    }
    Ok(expected)
}

pub(crate) fn measure(
    workload: &Workload,
    size: usize,
    budget: f64,
    mut peers: Option<&mut Peers>,
) -> Result<Row> {
    let job = &mut *(workload.make)(size);
    let expected = check(job)?;
    let forms = match (&mut peers, job.inputs()) {
        (Some(peers), inputs) if !inputs.is_empty() => {
            peers.load(workload.name, &inputs, &expected)?
        }
        _ => Vec::new(),
    };
    let rivals = job.rivals();
    let mut rust = vec![f64::INFINITY; rivals.len() + 1];
    let mut python = vec![f64::INFINITY; forms.len()];
    for _ in 0..ROUNDS {
        for (contender, best) in rust.iter_mut().enumerate() {
            *best = best.min(best_seconds(budget, || job.run(contender)));
        }
        // After the first round, a peer this far behind cannot become the fastest.
        let hopeless = 3.0 * python.iter().copied().fold(f64::INFINITY, f64::min);
        for (form, best) in python.iter_mut().enumerate() {
            if let Some(peers) = &mut peers
                && *best <= hopeless
            {
                *best = best.min(peers.time(form, budget)?);
                // A peer's idle threads spin for a while, on the cores that the next contender needs.
                std::thread::sleep(Duration::from_millis(50));
            }
        }
    }
    Ok(Row {
        workload: workload.name,
        size,
        ours: rust.remove(0),
        rivals: rivals.into_iter().zip(rust).collect(),
        peers: forms.into_iter().zip(python).collect(),
    })
}

/// What changes from a workload's usual size to ten times that.
pub(crate) struct Growth {
    pub(crate) workload: &'static str,
    /// The factor by which the kernel's time grows.
    pub(crate) ours: f64,
    /// The same for the plain loop; NaN without one.
    pub(crate) plain: f64,
    /// The most that the kernel allocates at once, at each size.
    pub(crate) bytes: [usize; 2],
}

pub(crate) fn growth(workload: &Workload, budget: f64) -> Result<Growth> {
    let at = |size| -> Result<(f64, f64, usize)> {
        let job = &mut *(workload.make)(size);
        let (outcome, bytes) = heap::peak_during(|| job.run(0));
        outcome?;
        let plain = job.rivals().iter().position(|rival| rival.name == LOOP);
        let mut time = |contender| best_seconds(ROUNDS as f64 * budget, || job.run(contender));
        Ok((time(0), plain.map_or(f64::NAN, |k| time(k + 1)), bytes))
    };
    let (before, after) = (at(workload.size)?, at(10 * workload.size)?);
    Ok(Growth {
        workload: workload.name,
        ours: after.0 / before.0,
        plain: after.1 / before.1,
        bytes: [before.2, after.2],
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Calls;

    #[test]
    fn a_rival_with_other_results_is_refused() {
        let job = |factor: f64| {
            let double = |x: &f64, y: &mut f64| {
                *y = 2.0 * x;
                Ok(())
            };
            Calls::new(3.0, |_| 0.0, double).plain(LOOP, move |x, y| *y = factor * x)
        };
        assert_eq!(check(&mut job(2.0)).unwrap().outputs, [[6.0]]);
        assert!(check(&mut job(2.01)).is_err());
    }
}
