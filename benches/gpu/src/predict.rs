//! Counts and predicts without a GPU. The test driver describes our calls' launches, and the model runs a sample of each.

use std::path::{Path, PathBuf};
use std::{env, fs, process};

use anyhow::{Context, Result, ensure};
use fused_gpu_model::{Code, Cost, Launch, Memory, PEAK_BYTES_PER_SECOND, Sampling};
use fused_test_driver::{Setting, TestDriver};
use serde_json::{Value, from_value};

use crate::peer::Peer;
use crate::targets::{Figures, Targets};
use crate::workloads::{Arrays, Stored, Workload, input};
use crate::{Comparison, agree, print_row};

pub(crate) const HEADINGS: &[&str] = &[
    "Launches",
    "Registers",
    "Instructions",
    "Bytes loaded",
    "Predicted % of peak",
];
/// Triton's kernels that leave partial sums, and the time allowed for the launch that would add those up.
const UNFINISHED: [&str; 3] = ["total", "bias_gelu_grad", "layer_norm_grad"];
const FINISHING_SECONDS: f64 = 2e-6;
/// The most elements in a vector.
const VECTOR_ELEMENTS: usize = 16;

/// One side of a workload, as far as it has run.
struct Sample {
    memory: Memory,
    costs: Vec<Cost>,
    registers: Vec<u32>,
}

impl Comparison<'_> {
    pub(crate) fn predict<T: Stored>(&self) -> Result<()> {
        let zeros = |cols| described(|| Ok(Arrays::<T>::new(&self.gpu, self.rows, cols)?));
        let (mut arrays, setup) = zeros(self.cols)?;
        let aligned_cols = self.cols.next_multiple_of(VECTOR_ELEMENTS);
        let aligned = (aligned_cols != self.cols).then(|| zeros(aligned_cols));
        let mut aligned = aligned.transpose()?;
        for workload in self.workloads::<T>() {
            let (name, ours) = (workload.0, self.ours(workload, &mut arrays, &setup)?);
            let (file, mut theirs) = (self.peer_file(workload), None);
            if file.exists() {
                let mut peer = self.start(&arrays, &setup)?;
                peer.launch(&self.peer_launch(&file, &arrays)?, Sampling::First)?;
                if UNFINISHED.contains(&name) {
                    peer.costs.push(Cost {
                        seconds: FINISHING_SECONDS,
                        ..Cost::default()
                    });
                }
                // Two compilers' code agrees only if the model executes both rightly. Sums and scatters are incomplete in a sample.
                let is_complete = !["total", "histogram", "embedding_grad", "one_token_grad"]
                    .contains(&workload.peer());
                ensure!(
                    !is_complete || self.first_rows_agree(&arrays, &ours, &peer),
                    "{name} differs from Triton's"
                );
                theirs = Some(peer.figures(workload, &arrays));
            }
            let aligned = aligned.as_mut().map(|(arrays, setup)| -> Result<_> {
                Ok(self
                    .ours(workload, arrays, setup)?
                    .figures(workload, arrays))
            });
            let aligned = aligned.transpose()?;
            let targets = Targets {
                bytes: workload.bytes(),
                loaded_bytes: workload.loaded_bytes(self.cols),
                peer: theirs.as_ref(),
                aligned: aligned.as_ref(),
            };
            let ours = ours.figures(workload, &arrays);
            let theirs = theirs.as_ref().map(Figures::cells).unwrap_or_default();
            print_row::<T>(name, &ours.cells(), &theirs, &targets.verdicts(&ours));
        }
        Ok(())
    }

    /// A sample of our side of a workload.
    fn ours<T: Stored>(
        &self,
        workload: &Workload<T>,
        arrays: &mut Arrays<T>,
        setup: &[Value],
    ) -> Result<Sample> {
        let mut ours = self.start(arrays, setup)?;
        let work = described(|| Ok(workload.2(&self.gpu, arrays)?))?.1;
        for (done, next) in work.iter().enumerate() {
            ours.follow(next, sampling(workload.0, &work[done..]))?;
        }
        Ok(ours)
    }

    /// A sample whose memory has the inputs. `setup` is the work that made the arrays.
    fn start<T: Stored>(&self, arrays: &Arrays<T>, setup: &[Value]) -> Result<Sample> {
        let (mut memory, rows) = (Memory::default(), self.rows);
        for work in setup.iter().filter(|work| work["allocate"].is_u64()) {
            let (address, bytes) = (number(work, "allocate")?, number(work, "bytes")?);
            memory.allocate(address, bytes);
            let is_here = |name: &&str| arrays.argument(&self.gpu, name) == Some(address);
            let Some(name) = ["x", "y", "w", "b", "ids", "pixels"]
                .into_iter()
                .find(is_here)
            else {
                continue;
            };
            let (size, bits): (usize, fn(f32) -> u32) = match name {
                "ids" => (4, |id| id as u32),
                "pixels" => (1, |value| value as u32),
                _ => (size_of::<T>(), |value| {
                    T::of(value).into().to_bits() >> unused_bits::<T>()
                }),
            };
            let element = move |index| bits(input(name, rows, index as usize));
            memory.fill(address, bytes, (size as u64, Box::new(element)));
        }
        Ok(Sample {
            memory,
            costs: Vec::new(),
            registers: Vec::new(),
        })
    }

    fn peer_launch<T: Stored>(&self, file: &Path, arrays: &Arrays<T>) -> Result<Launch> {
        let (peer, mut parameters) = (Peer::read(file)?, Vec::new());
        for (value, size) in peer.parameters(&self.gpu, arrays)? {
            parameters.resize(parameters.len().next_multiple_of(size), 0);
            parameters.extend(&value.to_le_bytes()[..size]);
        }
        Ok(Launch {
            code: disassemble(&file.with_extension("cubin"), &peer.entry)?,
            grid: [peer.grid[0], peer.grid[1], 1],
            block: [peer.threads, 1],
            shared_bytes: peer.shared_bytes,
            parameters,
        })
    }

    /// Whether both have stored some of the result's first row, and alike.
    fn first_rows_agree<T: Stored>(
        &self,
        arrays: &Arrays<T>,
        ours: &Sample,
        theirs: &Sample,
    ) -> bool {
        let (out, size) = (
            arrays.argument(&self.gpu, "out").unwrap_or(0),
            size_of::<T>(),
        );
        let stored = |sample: &Sample, column: usize| {
            let bits = sample.memory.stored(out + (column * size) as u64, size)?;
            Some(f32::from_bits(bits << unused_bits::<T>()))
        };
        let both =
            (0..self.cols).filter_map(|column| stored(ours, column).zip(stored(theirs, column)));
        let (found, expected): (Vec<_>, Vec<_>) = both.unzip();
        agree(&found, &expected)
    }
}

impl Sample {
    fn figures<T>(&self, workload: &Workload<T>, arrays: &Arrays<T>) -> Figures {
        let costs = self.costs.iter().copied();
        let cost = costs.reduce(Cost::then).unwrap_or_default();
        let elements = (arrays.rows * arrays.cols) as f64;
        let bytes = elements * workload.bytes();
        Figures {
            launches: self.costs.len(),
            registers: self.registers.iter().copied().max().unwrap_or(0),
            instructions: cost.instructions / elements,
            loaded_bytes: cost.loaded_bytes / elements,
            share: 100.0 * bytes / cost.seconds / PEAK_BYTES_PER_SECOND,
        }
    }

    /// Does one piece of work that the test driver has described.
    fn follow(&mut self, work: &Value, sampling: Sampling) -> Result<()> {
        if let Some(address) = work["allocate"].as_u64() {
            self.memory.allocate(address, number(work, "bytes")?);
        } else if let Some(address) = work["fill"].as_u64() {
            let pattern: Vec<u8> = from_value(work["pattern"].clone())?;
            let bytes = pattern.len() as u64 * number(work, "count")?;
            let byte = move |index| pattern[index as usize % pattern.len()].into();
            self.memory.fill(address, bytes, (1, Box::new(byte)));
            self.costs.push(Cost::of_fill(bytes));
        } else {
            let entry = work["entry"].as_str().context("unknown work")?;
            let [grid, [width, height, _]]: [[u32; 3]; 2] = [
                from_value(work["grid"].clone())?,
                from_value(work["block"].clone())?,
            ];
            let launch = Launch {
                code: disassemble(&fatbin_with(entry)?, entry)?,
                grid,
                block: [width, height],
                shared_bytes: number(work, "shared_bytes")? as u32,
                parameters: from_value(work["parameters"].clone())?,
            };
            self.launch(&launch, sampling)?;
        }
        Ok(())
    }

    fn launch(&mut self, launch: &Launch, sampling: Sampling) -> Result<()> {
        self.registers.push(launch.code.registers);
        self.costs.push(launch.sample(&mut self.memory, sampling)?);
        Ok(())
    }
}

/// How to sample the first of this work. The blocks of a segmented sum differ, by the whole of its sorted list.
fn sampling(workload: &str, work: &[Value]) -> Sampling {
    let sums = |work: &Value| {
        work["entry"]
            .as_str()
            .is_some_and(|it| it.contains("_segments"))
    };
    match work.iter().position(sums) {
        // Their blocks loop over the work, and the first ones go around once more than the last.
        None if ["histogram", "embedding"].contains(&workload) => Sampling::Spread,
        None => Sampling::First,
        Some(0) => Sampling::Spread,
        Some(_) => Sampling::All,
    }
}

/// The low bits of an `f32` that `T` lacks.
fn unused_bits<T>() -> usize {
    32 - 8 * size_of::<T>()
}

fn number(work: &Value, field: &str) -> Result<u64> {
    work[field]
        .as_u64()
        .with_context(|| format!("{work} has no `{field}`"))
}

/// The result of `call`, and the work that it asked of the driver, none of which is done.
fn described<R>(call: impl FnOnce() -> Result<R>) -> Result<(R, Vec<Value>)> {
    let driver = TestDriver::loaded().context("predictions need the test driver")?;
    let file = env::temp_dir().join(format!("fused-kernel-work-{}", process::id()));
    fs::write(&file, "")?;
    driver.set(Setting::DryRun, 1);
    driver.count_into(Some(
        file.to_str()
            .context("the temporary folder's name is not UTF-8")?,
    ));
    let result = call();
    driver.count_into(None);
    let lines = fs::read_to_string(&file)?;
    fs::remove_file(file)?;
    let work = lines.lines().map(serde_json::from_str);
    Ok((result?, work.collect::<Result<_, _>>()?))
}

/// The fatbin that the build script made of the source with this entry point.
fn fatbin_with(entry: &str) -> Result<PathBuf> {
    let folder = env::var_os("FUSED_KERNEL_FOLDER").context("run it through cargo")?;
    for file in fs::read_dir(folder)? {
        let file = file?.path();
        if file.extension().is_some_and(|extension| extension == "cu")
            && fs::read_to_string(&file)?.contains(&format!(" {entry}("))
        {
            return Ok(file.with_extension("fatbin"));
        }
    }
    anyhow::bail!("no source has {entry}")
}

fn disassemble(file: &Path, entry: &str) -> Result<Code> {
    let nvcc = env::var_os("NVCC").context("NVCC must name nvcc")?;
    Code::load(&Path::new(&nvcc).with_file_name(""), file, entry)
}
