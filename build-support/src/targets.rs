//! The GPUs to build for.

use std::ops::RangeInclusive;
use std::process::Command;

use crate::{Build, Error, cargo};

/// Between them, these run on every desktop and server GPU since Turing.
const DEFAULTS: [u32; 5] = [75, 80, 90, 100, 120];
/// Maxwell, the oldest architecture that CUDA 12 supports.
const OLDEST: u32 = 50;
/// Architectures that can share one PTX, which takes most of nvcc's time to write. The prelude uses
/// `bf16` instructions from 80 on, and nvcc has another optimiser from 100 on.
const SAME_PTX: [RangeInclusive<u32>; 2] = [80..=90, 100..=121];

/// Machine code, or PTX, for one compute capability.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Target {
    ptx: bool,
    number: u32,
    /// `a` or `f`, for code that uses features which later GPUs need not have.
    suffix: String,
}

impl Target {
    fn real(number: u32) -> Self {
        Self {
            ptx: false,
            number,
            suffix: String::new(),
        }
    }

    fn ptx(number: u32) -> Self {
        Self {
            ptx: true,
            ..Self::real(number)
        }
    }

    pub(crate) fn name(&self) -> String {
        let prefix = if self.ptx { "compute" } else { "sm" };
        format!("{prefix}_{}{}", self.number, self.suffix)
    }

    /// nvcc's argument for compiling this target from the PTX for `source`.
    pub(crate) fn flag(&self, source: &Self) -> String {
        let (number, suffix, name) = (source.number, &source.suffix, self.name());
        format!("-gencode=arch=compute_{number}{suffix},code={name}")
    }

    /// The first of the sorted targets for which the generated CUDA C gives the same PTX as for this one.
    pub(crate) fn first_alike<'a>(&'a self, targets: &'a [Self]) -> &'a Self {
        let range = |target: &Self| {
            let is_plain = !target.ptx && target.suffix.is_empty();
            (SAME_PTX.iter()).find(|range| is_plain && range.contains(&target.number))
        };
        let is_alike = |other: &&Self| range(self).is_some() && range(other) == range(self);
        targets.iter().find(is_alike).unwrap_or(self)
    }
}

/// What the user asked for, before nvcc is known.
pub(crate) struct Request {
    /// The method or variable that chose the targets, and those targets. `None` for the defaults.
    chosen: Option<(&'static str, Vec<Target>)>,
    /// Without those, which of nvcc's architectures to build for.
    open: Open,
    ptx: bool,
    any_gpu: bool,
}

/// CMake's ways to leave the choice to nvcc.
#[derive(Clone, Copy, PartialEq)]
enum Open {
    Defaults,
    All,
    AllMajor,
}

impl Request {
    pub(crate) fn new(build: &Build) -> Result<Self, Error> {
        let mut open = Open::Defaults;
        let chosen = match &build.architectures {
            Some(numbers) => Some((
                "`Build::architectures`",
                numbers.iter().copied().map(Target::real).collect(),
            )),
            None => match from_environment(&mut open) {
                // The user's own build script reports it, unless its `Build` overrides the variable.
                Err(_) if build.any_gpu => None,
                chosen => chosen?,
            },
        };
        match chosen {
            Some((who, targets)) if targets.is_empty() => {
                Err(Error(format!("{who} lists no architecture")))
            }
            chosen => Ok(Self {
                chosen,
                open,
                ptx: build.ptx,
                any_gpu: build.any_gpu,
            }),
        }
    }

    /// Adds any PTX that was asked for, and sorts the targets.
    fn complete(&self, mut targets: Vec<Target>) -> Vec<Target> {
        let highest = targets
            .iter()
            .map(|target| target.number)
            .max()
            .filter(|_| self.ptx);
        targets.extend(highest.map(Target::ptx));
        targets.sort();
        targets.dedup();
        targets
    }

    /// Whether a fatbin with this description has all that was asked for.
    pub(crate) fn is_met_by(&self, description: &str) -> bool {
        let has = |target: &Target| {
            description
                .split([',', ' '])
                .any(|name| name == target.name())
        };
        match &self.chosen {
            Some((_, targets)) => self.complete(targets.clone()).iter().all(has),
            None => !self.ptx || description.contains("compute_"),
        }
    }

    /// The targets for an nvcc that has these architectures.
    pub(crate) fn resolve(&self, nvcc: &str, known: &[u32]) -> Result<Vec<Target>, Error> {
        let is_wanted = |number: &u32| match self.open {
            Open::Defaults => DEFAULTS.contains(number),
            Open::All => true,
            Open::AllMajor => number.is_multiple_of(10) || known.iter().min() == Some(number),
        };
        let defaults = known.iter().copied().filter(is_wanted).map(Target::real);
        let (who, mut targets) = self
            .chosen
            .clone()
            .unwrap_or(("the default", defaults.collect()));
        if self.any_gpu {
            // The user's `Build` may have overridden a variable that this nvcc cannot meet.
            targets.retain(|target| known.contains(&target.number));
            let oldest = known
                .iter()
                .copied()
                .filter(|&number| number >= OLDEST)
                .min();
            targets.extend(oldest.map(Target::ptx));
        }
        if let Some(lacking) = targets
            .iter()
            .find(|target| !known.contains(&target.number))
        {
            return Err(Error(format!(
                "{who} asks for {}, but {nvcc} builds only for {known:?}; choose among those, or name another toolkit in NVCC",
                lacking.name()
            )));
        }
        if targets.is_empty() {
            return Err(Error(format!(
                "{nvcc} has none of the default architectures; set CUDAARCHS to some of {known:?}"
            )));
        }
        if self.chosen.is_none() && self.open == Open::Defaults && !self.any_gpu {
            self.warn_of_missing_defaults(nvcc, known);
        }
        Ok(self.complete(targets))
    }

    fn warn_of_missing_defaults(&self, nvcc: &str, known: &[u32]) {
        let (built, missing): (Vec<_>, Vec<_>) = DEFAULTS.iter().partition(|it| known.contains(it));
        let newest: u32 = built.last().copied().unwrap_or_default();
        let is_lost = |number: &&u32| !self.ptx || **number < newest;
        let lost = Vec::from_iter(missing.iter().filter(is_lost).map(|it| format!("sm_{it}")));
        let advice = match missing.iter().all(|&number| number > newest) {
            true => {
                "name a newer toolkit in NVCC, or call `Build::ptx` so that their driver compiles the code"
            }
            false => "name another toolkit in NVCC",
        };
        if !lost.is_empty() {
            let list = Vec::from_iter(built.iter().map(u32::to_string)).join(";");
            cargo::warn(&format!(
                "{nvcc} cannot build for {}, so such GPUs will not run these kernels; {advice}. To do without them, set CUDAARCHS to `{list}`",
                lost.join(" and ")
            ));
        }
    }
}

fn from_environment(open: &mut Open) -> Result<Option<(&'static str, Vec<Target>)>, Error> {
    for name in ["CUDAARCHS", "CUDA_COMPUTE_CAP"] {
        let Some(value) = cargo::variable(name) else {
            continue;
        };
        let value = match value.to_string_lossy().trim() {
            word @ ("all" | "all-major") => {
                *open = if word == "all" { Open::All } else { Open::AllMajor };
                break;
            }
            "native" => installed_gpus().ok_or_else(|| {
                Error(format!(
                    "{name} is `native`, but `nvidia-smi` reports no GPU; list compute capabilities, as in `80;90`"
                ))
            })?,
            list => list.to_owned(),
        };
        let words = value
            .split([';', ',', ' ', '\n', '\r'])
            .filter(|word| !word.is_empty());
        let targets = words.map(parse).collect::<Option<_>>();
        let wrong = || {
            Error(format!(
                "{name} is `{value}`, but should list compute capabilities, as in `80;90`"
            ))
        };
        return Ok(Some((name, targets.ok_or_else(wrong)?)));
    }
    Ok(None)
}

/// The compute capability of each of this machine's GPUs, one on a line.
fn installed_gpus() -> Option<String> {
    let query = ["--query-gpu=compute_cap", "--format=csv,noheader"];
    let output = Command::new("nvidia-smi").args(query).output().ok()?;
    let list = String::from_utf8(output.stdout).ok()?;
    (output.status.success() && !list.trim().is_empty()).then_some(list)
}

/// Reads `90`, `9.0`, `sm_90`, `90a`, `90-real` or `90-virtual`.
fn parse(word: &str) -> Option<Target> {
    let (word, ptx) = word
        .strip_suffix("-virtual")
        .map_or((word, false), |word| (word, true));
    let word = word
        .trim_start_matches("sm_")
        .trim_end_matches("-real")
        .replace('.', "");
    let digits = word.strip_suffix(['a', 'f']).unwrap_or(&word);
    Some(Target {
        ptx,
        number: digits.parse().ok()?,
        suffix: word[digits.len()..].to_owned(),
    })
}
