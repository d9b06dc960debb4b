//! Runs the workloads in full. On a GPU it times them, and on the test driver it only checks them.

use std::time::Instant;

use anyhow::{Result, ensure};
use fused_test_driver::TestDriver;

use crate::peer::Peer;
use crate::workloads::{Arrays, Stored};
use crate::{Comparison, agree, print_row};

pub(crate) const HEADINGS: &[&str] = &["Microseconds"];
/// The calls between two waits, so that a wait's latency does not count.
const QUEUED: u32 = 20;

impl Comparison<'_> {
    pub(crate) fn run<T: Stored>(&self) -> Result<()> {
        let gpu = &self.gpu;
        let mut arrays = Arrays::<T>::new(gpu, self.rows, self.cols)?;
        arrays.upload_inputs(gpu)?;
        for workload in self.workloads::<T>() {
            let (name, call) = (workload.0, workload.2);
            call(gpu, &mut arrays)?;
            let found = arrays.take_results(gpu, name, false)?;
            let mut theirs = Vec::new();
            match Peer::read(&self.peer_file(workload)).and_then(|peer| Ok((peer.load()?, peer))) {
                Ok((function, peer)) => {
                    peer.launch(function, gpu, &arrays)?;
                    let expected = arrays.take_results(gpu, name, true)?;
                    ensure!(agree(&found, &expected), "{name} differs from Triton's");
                    theirs.push(self.time(|| peer.launch(function, gpu, &arrays))?);
                }
                Err(why) => eprintln!("skipped Triton's {name}: {why}"),
            }
            print_row::<T>(
                name,
                &[self.time(|| Ok(call(gpu, &mut arrays)?))?],
                &theirs,
                &[],
            );
            arrays.take_results(gpu, name, false)?;
        }
        Ok(())
    }

    fn time(&self, mut call: impl FnMut() -> Result<()>) -> Result<String> {
        if TestDriver::loaded().is_some() {
            return Ok("not timed".to_owned());
        }
        let mut best = f64::INFINITY;
        for _ in 0..5 {
            let start = Instant::now();
            (0..QUEUED).try_for_each(|_| call())?;
            self.gpu.check()?;
            best = best.min((start.elapsed() / QUEUED).as_secs_f64());
        }
        Ok(format!("{:.1}", best * 1e6))
    }
}
