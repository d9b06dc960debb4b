//! Checks a workload's contenders against its plain loop.

use anyhow::{Context, Result};
use fused_kernel_benches::expected::Expected;

use crate::workloads::{DROPPED, Job, Way};

/// The plain loop's outputs.
pub(crate) fn expected(name: &str, job: &mut dyn Job) -> Result<Expected> {
    Ok(Expected {
        dropped: (name == "dropout").then_some(DROPPED.into()),
        ..Expected::new(outputs(job, Way::Zip)?)
    })
}

/// Runs the job, and checks all that it writes.
pub(crate) fn check(expected: &Expected, job: &mut dyn Job, way: Way) -> Result<()> {
    let checked = expected.check(&outputs(job, way)?);
    checked.with_context(|| format!("{way:?} disagrees with the plain loop"))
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
            let expected = expected(workload.name, job)?;
            for way in [Way::Fused, Way::FastMath, Way::ZipRayon] {
                check(&expected, job, way).context(workload.name)?;
            }
            // `Way::Allocating` returns new arrays, and leaves the outputs unwritten.
            assert!(check(&expected, job, Way::Allocating).is_err());
        }
        Ok(())
    }
}
