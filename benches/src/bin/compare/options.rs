//! The command line.

use anyhow::{Context, Result, bail, ensure};

use crate::workloads::{WORKLOADS, Workload};

pub(crate) const USAGE: &str = "usage: compare [WORKLOAD]... [OPTION]...

  --sizes LIST   numbers of elements (default: 64,1024,2^20,2^24)
  --seconds S    time for each contender in each round (default: 0.3)
  --no-peers     leave out the Python libraries
  --gpu          time the first GPU, beside PyTorch there (default size: 2^26); needs the `cuda` feature
  --growth       also time 2^24 elements against ten times as many
  --write        put the results of a full run in docs/performance.md and benches/results.md";

/// The workloads that a full run also times at ten times the size: one of each kind, since all
/// would take minutes.
const GROWN: [&str; 4] = ["axpby", "softmax", "logistic_loss", "bias_gelu_backward"];

pub(crate) struct Options {
    pub(crate) workloads: Vec<&'static Workload>,
    pub(crate) grown: Vec<&'static Workload>,
    /// The numbers of elements, in ascending order.
    pub(crate) sizes: Vec<usize>,
    pub(crate) seconds: f64,
    pub(crate) peers: bool,
    pub(crate) gpu: bool,
    pub(crate) write: bool,
}

impl Options {
    /// `None` means that `--help` was given.
    pub(crate) fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Option<Self>> {
        let (mut named, mut sizes, mut seconds) = (Vec::new(), None, 0.3);
        let (mut peers, mut gpu, mut growth, mut write) = (true, false, false, false);
        while let Some(argument) = arguments.next() {
            let mut value = || {
                arguments
                    .next()
                    .with_context(|| format!("`{argument}` needs a value"))
            };
            match argument.as_str() {
                "--help" | "-h" => return Ok(None),
                "--sizes" => {
                    sizes = Some(value()?.split(',').map(size).collect::<Result<Vec<_>>>()?)
                }
                "--seconds" => seconds = value()?.parse().context("`--seconds` needs a number")?,
                "--no-peers" => peers = false,
                "--gpu" => gpu = true,
                "--growth" => growth = true,
                "--write" => write = true,
                option if option.starts_with('-') => {
                    bail!("there is no option `{option}`; try `--help`")
                }
                name => named.push(workload(name)?),
            }
        }
        ensure!(
            (0.0..=60.0).contains(&seconds),
            "`--seconds` must be from 0 to 60"
        );
        ensure!(
            !(gpu && (growth || write)),
            "`--gpu` goes with neither `--growth` nor `--write`"
        );
        let sizes = sizes.or(gpu.then(|| vec![1 << 26]));
        let full = named.is_empty() && sizes.is_none();
        ensure!(
            !write || full && peers,
            "`--write` needs every workload, size and peer"
        );
        let workloads = if named.is_empty() {
            WORKLOADS.iter().collect()
        } else {
            named
        };
        let mut grown = workloads.clone();
        grown.retain(|workload| growth || full && GROWN.contains(&workload.name));
        let mut sizes = sizes.unwrap_or(vec![64, 1024, 1 << 20, 1 << 24]);
        sizes.sort_unstable();
        sizes.dedup();
        Ok(Some(Self {
            workloads,
            grown,
            sizes,
            seconds,
            peers,
            gpu,
            write,
        }))
    }
}

fn workload(name: &str) -> Result<&'static Workload> {
    WORKLOADS
        .iter()
        .find(|workload| workload.name == name)
        .with_context(|| {
            let names: Vec<_> = WORKLOADS.iter().map(|workload| workload.name).collect();
            format!(
                "there is no workload `{name}`; there are {}",
                names.join(", ")
            )
        })
}

/// Parses a number of elements. It must be a power of 4, which every workload's shape can hold
/// exactly, even a square matrix.
fn size(text: &str) -> Result<usize> {
    let size = match text.strip_prefix("2^") {
        Some(power) => power
            .parse()
            .ok()
            .and_then(|power| 1usize.checked_shl(power)),
        None => text.parse().ok(),
    };
    size.filter(|&size| {
        (4..=1 << 28).contains(&size) && size.is_power_of_two() && size.ilog2() % 2 == 0
    })
    .with_context(|| {
        format!("`{text}` is not a size: give a power of 4 up to 2^28, such as 1024 or 2^20")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Option<Options>> {
        Options::parse(line.split_whitespace().map(str::to_owned))
    }

    #[test]
    fn workloads_and_sizes_can_be_chosen() {
        let options = parse("softmax --sizes 2^20,64,64").unwrap().unwrap();
        assert_eq!(options.sizes, [64, 1 << 20]);
        assert_eq!(
            (options.workloads[0].name, options.grown.len()),
            ("softmax", 0)
        );
        assert_eq!(parse("--write").unwrap().unwrap().grown.len(), GROWN.len());
    }

    #[test]
    fn mistakes_are_refused() {
        for line in [
            "sotfmax",
            "--sizes",
            "--sizes 0",
            "--sizes 2^99",
            "--seconds nan",
            "axpby --write",
            "--gpu --growth",
            "--fast",
        ] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
