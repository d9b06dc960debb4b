//! Talks to `benches/peers/serve.py`, which runs the peers on our inputs.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, from_value, json};

use crate::data::Tensor;
use crate::expected::Expected;
use crate::{python, repository};

/// A Python process that times the peers.
pub struct Peers {
    process: Child,
    replies: BufReader<ChildStdout>,
    /// The libraries and their versions.
    pub versions: String,
}

impl Peers {
    /// The peers of a module in `benches/peers`.
    pub fn on_cpu(module: &str) -> Result<Self> {
        let mut command = python()?;
        command.arg(repository("benches/peers/serve.py"));
        command.args(["cpu", module]);
        // Use huge pages for all that the peers allocate. Turn off malloc's caches of small blocks: one
        // that lies beside a freed array stops its reuse, and PyTorch's heap then grows with every call.
        let tunables = "glibc.malloc.hugetlb=1:glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0";
        command.env("GLIBC_TUNABLES", tunables);
        Self::start(command)
    }

    /// PyTorch, if `$PYTHON` or `python3` has one that can use the GPU. Nothing is installed.
    #[cfg(feature = "cuda")]
    pub fn on_gpu() -> Result<Option<Self>> {
        let python = || Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()));
        let probe = python()
            .args(["-c", "import torch; assert torch.cuda.is_available()"])
            .output();
        if !probe.is_ok_and(|probe| probe.status.success()) {
            eprintln!("skipped the peers: there is no PyTorch that can use the GPU");
            return Ok(None);
        }
        let bundled = std::env::current_exe()?.with_file_name("peers/serve.py");
        let mut command = python();
        command
            .arg(if bundled.exists() {
                bundled
            } else {
                repository("benches/peers/serve.py")
            })
            .arg("cuda");
        Self::start(command).map(Some)
    }

    fn start(mut command: Command) -> Result<Self> {
        let mut process = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn())
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let replies = BufReader::new(process.stdout.take().expect("it is piped"));
        let versions = String::new();
        let mut peers = Self {
            process,
            replies,
            versions,
        };
        peers.versions = from_value(peers.ask(&json!({ "do": "versions" }), &[])?)?;
        Ok(peers)
    }

    /// Has each peer compile and run the workload, and checks the results. Returns the peer's name for
    /// each *form*, which is one implementation of the workload. A peer may have several.
    pub fn load(
        &mut self,
        workload: &str,
        inputs: &[&dyn Tensor],
        expected: &Expected,
    ) -> Result<Vec<String>> {
        let arrays: Vec<_> = inputs
            .iter()
            .map(|input| json!([input.dtype(), input.dims()]))
            .collect();
        let steps = expected.steps();
        let request =
            json!({ "do": "load", "workload": workload, "arrays": arrays, "steps": steps });
        let forms: Vec<(String, Vec<Vec<Option<f64>>>)> = from_value(self.ask(&request, inputs)?)?;
        for (peer, samples) in &forms {
            let restore = |sample: &Vec<Option<f64>>| {
                sample
                    .iter()
                    .map(|value| value.unwrap_or(f64::NAN))
                    .collect()
            };
            let samples: Vec<_> = samples.iter().map(restore).collect();
            (expected.check_samples(&samples, &steps))
                .with_context(|| format!("{peer} disagrees with the plain loop"))?;
        }
        Ok(forms.into_iter().map(|(peer, _)| peer).collect())
    }

    /// The shortest time of one call of a form.
    pub fn time(&mut self, form: usize, budget: f64) -> Result<f64> {
        let request = json!({ "do": "time", "form": form, "seconds": budget });
        Ok(from_value(self.ask(&request, &[])?)?)
    }

    fn ask(&mut self, request: &Value, arrays: &[&dyn Tensor]) -> Result<Value> {
        const STOPPED: &str = "the Python peers stopped; `--no-peers` runs without them";
        let requests = self.process.stdin.as_mut().expect("it is piped");
        requests
            .write_all(format!("{request}\n").as_bytes())
            .context(STOPPED)?;
        for array in arrays {
            requests.write_all(array.bytes()).context(STOPPED)?;
        }
        let mut reply = String::new();
        ensure!(self.replies.read_line(&mut reply)? > 0, STOPPED);
        Ok(serde_json::from_str(&reply)?)
    }
}

impl Drop for Peers {
    fn drop(&mut self) {
        // `wait` closes the server's standard input, which makes it exit.
        let _ = self.process.wait();
    }
}
