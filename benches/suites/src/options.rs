//! The command line.

use anyhow::{Context, Result, bail, ensure};

use crate::{Suite, SuiteKind, Sweep, Workload};

pub(crate) const USAGE: &str = "[WORKLOAD]... [OPTION]...

  --sizes LIST   sizes such as 1000 or 2^20, in place of the usual ones
  --seconds S    time for each contender in each round (default: 0.2; 0.02 for `loops`, and 0.001 for its sweeps)
  --no-peers     leave out the Python libraries
  --growth       also time the usual size against ten times that
  --sweep        for `loops`: vary one size at a time. The names are then those of sweeps
  --write        put the results of a full run in docs/performance.md";

/// The numbers of elements at which a suite of loops is timed.
const LOOP_SIZES: [usize; 5] = [1 << 10, 1 << 14, 1 << 17, 1 << 20, 1 << 24];

pub(crate) struct Options {
    pub(crate) workloads: Vec<&'static Workload>,
    /// If there are any, they run in place of the workloads.
    pub(crate) sweeps: Vec<&'static Sweep>,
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
        let is_loops = matches!(suite.kind, SuiteKind::Loops(_));
        let (mut named, mut sizes, mut seconds, mut sweeps) = (Vec::new(), None, None, None);
        let (mut peers, mut growth, mut write) = (true, false, false);
        while let Some(argument) = arguments.next() {
            let mut value = || {
                let value = arguments.next();
                value.with_context(|| format!("`{argument}` needs a value"))
            };
            match argument.as_str() {
                "--help" | "-h" => return Ok(None),
                "--sizes" => sizes = Some(value()?.split(',').map(size).collect::<Result<_>>()?),
                "--seconds" => {
                    seconds = Some(value()?.parse().context("`--seconds` needs a number")?)
                }
                "--sweep" => match suite.kind {
                    SuiteKind::Loops(all) => sweeps = Some(all),
                    SuiteKind::Peers => bail!("`{}` has no sweeps", suite.name),
                },
                "--no-peers" => peers = false,
                "--growth" => growth = true,
                "--write" => write = true,
                option if option.starts_with('-') => {
                    bail!("there is no option `{option}`; try `--help`")
                }
                _ => named.push(argument),
            }
        }
        let seconds = seconds.unwrap_or(match (sweeps, is_loops) {
            (Some(_), _) => 0.001,
            (None, true) => 0.02,
            (None, false) => 0.2,
        });
        ensure!(
            sweeps.is_none() || (sizes.is_none() && !growth),
            "a sweep has its own sizes"
        );
        ensure!(
            (0.0..=60.0).contains(&seconds),
            "`--seconds` must be from 0 to 60"
        );
        ensure!(
            !write || named.is_empty() && sizes.is_none() && peers,
            "`--write` needs every workload, size and peer"
        );
        let (workloads, sweeps) = match sweeps {
            Some(all) => (Vec::new(), select(all, |it| it.name, &named)?),
            None => (select(suite.workloads, |it| it.name, &named)?, Vec::new()),
        };
        Ok(Some(Self {
            workloads,
            sweeps,
            sizes: sizes.or(is_loops.then(|| LOOP_SIZES.into())),
            seconds,
            peers: peers && !is_loops,
            growth,
            write,
        }))
    }
}

/// The items that are `named`, or all of them if none is.
fn select<'a, T>(all: &'a [T], name: fn(&T) -> &str, named: &[String]) -> Result<Vec<&'a T>> {
    let find = |wanted: &String| {
        all.iter().find(|it| name(it) == wanted).with_context(|| {
            let names = Vec::from_iter(all.iter().map(name)).join(", ");
            format!("there is no workload `{wanted}`; there are {names}")
        })
    };
    match named {
        [] => Ok(all.iter().collect()),
        _ => named.iter().map(find).collect(),
    }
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
            kind: SuiteKind::Loops(&[]),
        };
        let parse = |line: &str| Options::parse(&suite, line.split_whitespace().map(Into::into));
        let sizes = parse("--sizes 2^10,100").unwrap().unwrap().sizes;
        assert_eq!(sizes, Some(vec![1024, 100]));
        for line in [
            "blur",
            "--sizes 0",
            "--sizes 64 --write",
            "--seconds nan",
            "--sweep --sizes 64",
        ] {
            assert!(parse(line).is_err(), "{line}");
        }
    }
}
