//! The command line.

use anyhow::{Context, Result, bail, ensure};

use crate::{Suite, SuiteKind, Workload};

pub(crate) const USAGE: &str = "[WORKLOAD]... [OPTION]...

  --sizes LIST   sizes such as 1000 or 2^20, in place of the usual ones
  --seconds S    time for each contender in each round (default: 0.2, and 0.02 for `loops`)
  --no-peers     leave out the Python libraries
  --growth       also time the usual size against ten times that
  --write        put the results of a full run in docs/performance.md";

/// The numbers of elements at which a suite of loops is timed.
const LOOP_SIZES: [usize; 5] = [1 << 10, 1 << 14, 1 << 17, 1 << 20, 1 << 24];

pub(crate) struct Options {
    pub(crate) workloads: Vec<&'static Workload>,
    /// `None` stands for each workload's usual size.
    pub(crate) sizes: Option<Vec<usize>>,
    pub(crate) seconds: f64,
    pub(crate) peers: bool,
    pub(crate) growth: bool,
    pub(crate) write: bool,
}

impl Options {
    /// `None` means that `--help` was given.
    pub(crate) fn parse(
        suite: &Suite,
        mut arguments: impl Iterator<Item = String>,
    ) -> Result<Option<Self>> {
        let is_loops = suite.kind == SuiteKind::Loops;
        let (mut named, mut sizes) = (Vec::new(), None);
        let mut seconds = if is_loops { 0.02 } else { 0.2 };
        let (mut peers, mut growth, mut write) = (true, false, false);
        while let Some(argument) = arguments.next() {
            let mut value = || {
                let value = arguments.next();
                value.with_context(|| format!("`{argument}` needs a value"))
            };
            match argument.as_str() {
                "--help" | "-h" => return Ok(None),
                "--sizes" => sizes = Some(value()?.split(',').map(size).collect::<Result<_>>()?),
                "--seconds" => seconds = value()?.parse().context("`--seconds` needs a number")?,
                "--no-peers" => peers = false,
                "--growth" => growth = true,
                "--write" => write = true,
                option if option.starts_with('-') => {
                    bail!("there is no option `{option}`; try `--help`")
                }
                name => named.push(workload(suite, name)?),
            }
        }
        ensure!(
            (0.0..=60.0).contains(&seconds),
            "`--seconds` must be from 0 to 60"
        );
        ensure!(
            !write || named.is_empty() && sizes.is_none() && peers,
            "`--write` needs every workload, size and peer"
        );
        if named.is_empty() {
            named.extend(suite.workloads);
        }
        Ok(Some(Self {
            workloads: named,
            sizes: sizes.or(is_loops.then(|| LOOP_SIZES.into())),
            seconds,
            peers: peers && !is_loops,
            growth,
            write,
        }))
    }
}

fn workload(suite: &Suite, name: &str) -> Result<&'static Workload> {
    let found = suite.workloads.iter().find(|w| w.name == name);
    found.with_context(|| {
        let names = Vec::from_iter(suite.workloads.iter().map(|w| w.name)).join(", ");
        format!("there is no workload `{name}`; there are {names}")
    })
}

fn size(text: &str) -> Result<usize> {
    let size = match text.strip_prefix("2^") {
        Some(power) => power.parse().ok().and_then(|p| 1usize.checked_shl(p)),
        None => text.parse().ok(),
    };
    size.filter(|size| (4..=1 << 28).contains(size))
        .with_context(|| format!("`{text}` is not a size from 4 to 2^28"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_and_mistakes_refused() {
        let suite = Suite {
            name: "loops",
            workloads: &[],
            kind: SuiteKind::Loops,
        };
        let parse = |line: &str| Options::parse(&suite, line.split_whitespace().map(Into::into));
        let sizes = parse("--sizes 2^10,100").unwrap().unwrap().sizes;
        assert_eq!(sizes, Some(vec![1024, 100]));
        for line in ["blur", "--sizes 0", "--sizes 64 --write", "--seconds nan"] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
