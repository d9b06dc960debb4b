//! Whether a contender's outputs agree with the plain loop's.

use anyhow::{Context, Result, bail, ensure};

use crate::workloads::{DROPPED, Job, Way};

/// The plain loop's outputs.
pub(crate) struct Expected {
    outputs: Vec<Vec<f64>>,
    /// For dropout: each contender has its own random generator, and so drops different elements.
    random: bool,
}

impl Expected {
    pub(crate) fn of(name: &str, job: &mut dyn Job) -> Result<Self> {
        Ok(Self {
            outputs: outputs(job, Way::Zip)?,
            random: name == "dropout",
        })
    }

    /// Runs the job, and checks all that it writes.
    pub(crate) fn check(&self, job: &mut dyn Job, way: Way) -> Result<()> {
        let steps = vec![1; self.outputs.len()];
        let checked = self.check_samples(&outputs(job, way)?, &steps);
        checked.with_context(|| format!("{way:?} disagrees with the plain loop"))
    }

    /// For each output, the stride at which a peer samples it: a few thousand values, from every column.
    pub(crate) fn steps(&self) -> Vec<usize> {
        self.outputs
            .iter()
            .map(|output| (output.len() / 4096) | 1)
            .collect()
    }

    pub(crate) fn check_samples(&self, samples: &[Vec<f64>], steps: &[usize]) -> Result<()> {
        ensure!(
            samples.len() == self.outputs.len(),
            "it has {} outputs",
            samples.len()
        );
        for (number, (actual, all)) in samples.iter().zip(&self.outputs).enumerate() {
            let expected = all.iter().step_by(steps[number]);
            ensure!(
                actual.len() == expected.len(),
                "output {number} has the wrong size"
            );
            let largest = expected
                .clone()
                .fold(0.0, |largest, value| value.abs().max(largest));
            for (sample, (&actual, &expected)) in actual.iter().zip(expected).enumerate() {
                let close = (actual - expected).abs() <= 1e-4 * expected.abs() + 2e-5 * largest;
                let dropped = self.random && actual * expected == 0.0;
                if !(close && largest.is_finite()
                    || dropped
                    || actual.is_nan() && expected.is_nan())
                {
                    bail!(
                        "output {number} is {actual} at {}, not {expected}",
                        sample * steps[number]
                    );
                }
            }
            if self.random {
                let (count, share) = (actual.len() as f64, f64::from(DROPPED));
                let zeros = actual.iter().filter(|&&value| value == 0.0).count() as f64;
                let deviation = (count * share * (1.0 - share)).sqrt();
                ensure!(
                    (zeros - count * share).abs() < 5.0 * deviation,
                    "it drops {zeros} of {count}"
                );
            }
        }
        Ok(())
    }
}

fn outputs(job: &mut dyn Job, way: Way) -> Result<Vec<Vec<f64>>> {
    job.reset();
    job.run(way)?;
    Ok(job
        .outputs()
        .iter()
        .map(|output| output.values(1))
        .collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workloads::WORKLOADS;

    #[test]
    fn every_workload_agrees_with_its_plain_loop() -> Result<()> {
        for (workload, size) in WORKLOADS
            .iter()
            .flat_map(|workload| [(workload, 64), (workload, 8192)])
        {
            let job = &mut *(workload.make)(size);
            let expected = Expected::of(workload.name, job)?;
            for way in [Way::Fused, Way::FastMath, Way::ZipRayon] {
                expected.check(job, way).context(workload.name)?;
            }
            // `Way::Allocating` returns new arrays, and leaves the outputs unwritten.
            assert!(expected.check(job, Way::Allocating).is_err());
        }
        Ok(())
    }

    #[test]
    fn wrong_samples_are_refused() {
        let mut expected = Expected {
            outputs: vec![vec![2.0; 1000]],
            random: false,
        };
        let one_in = |period, odd| {
            vec![
                (0..1000)
                    .map(|i| if i % period == 0 { odd } else { 2.0 })
                    .collect(),
            ]
        };
        assert!(expected.check_samples(&one_in(1000, 2.0001), &[1]).is_ok());
        for wrong in [
            one_in(1000, 2.001),
            one_in(1000, f64::NAN),
            one_in(10, 0.0),
            vec![vec![2.0]],
            vec![],
        ] {
            assert!(expected.check_samples(&wrong, &[1]).is_err());
        }
        expected.random = true;
        assert!(expected.check_samples(&one_in(10, 0.0), &[1]).is_ok());
        for wrong in [one_in(2, 0.0), one_in(1000, 0.0)] {
            assert!(expected.check_samples(&wrong, &[1]).is_err());
        }
    }
}
