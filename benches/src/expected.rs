//! Whether a contender's outputs agree with the plain loop's.

use anyhow::{Result, bail, ensure};

/// The outputs that every contender must give.
pub struct Expected {
    /// Each output's values.
    pub outputs: Vec<Vec<f64>>,
    /// A value may be off by this share of itself, plus a fifth of this share of its output's largest value.
    pub tolerance: f64,
    /// For dropout, the share of zeros. Each contender has its own random generator, and so drops
    /// different elements.
    pub dropped: Option<f64>,
}

impl Expected {
    /// With the tolerance that suits `f32` arithmetic.
    pub fn new(outputs: Vec<Vec<f64>>) -> Self {
        Self {
            outputs,
            tolerance: 1e-4,
            dropped: None,
        }
    }

    /// Checks every value.
    pub fn check(&self, outputs: &[Vec<f64>]) -> Result<()> {
        self.check_samples(outputs, &vec![1; self.outputs.len()])
    }

    /// For each output, the stride at which a peer samples it: a few thousand values, from every column.
    pub fn steps(&self) -> Vec<usize> {
        self.outputs
            .iter()
            .map(|output| (output.len() / 4096) | 1)
            .collect()
    }

    /// Checks every `steps[k]`th value of output `k`.
    pub fn check_samples(&self, samples: &[Vec<f64>], steps: &[usize]) -> Result<()> {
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
                let close =
                    (actual - expected).abs() <= self.tolerance * (expected.abs() + 0.2 * largest);
                let dropped = self.dropped.is_some() && actual * expected == 0.0;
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
            if let Some(share) = self.dropped {
                let count = actual.len() as f64;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrong_samples_are_refused() {
        let mut expected = Expected::new(vec![vec![2.0; 1000]]);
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
        expected.dropped = Some(0.1);
        assert!(expected.check_samples(&one_in(10, 0.0), &[1]).is_ok());
        for wrong in [one_in(2, 0.0), one_in(1000, 0.0)] {
            assert!(expected.check_samples(&wrong, &[1]).is_err());
        }
    }
}
