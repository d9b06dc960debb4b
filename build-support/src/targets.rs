//! The GPUs to build for.

use crate::{Build, Error, cargo};

/// Between them, these run on every desktop and server GPU since Turing.
const DEFAULTS: [u32; 5] = [75, 80, 90, 100, 120];
/// Maxwell, the oldest architecture that CUDA 12 supports.
const OLDEST: u32 = 50;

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

    pub(crate) fn flag(&self) -> String {
        let (number, suffix, name) = (self.number, &self.suffix, self.name());
        format!("-gencode=arch=compute_{number}{suffix},code={name}")
    }
}

/// What the user asked for, before nvcc is known.
pub(crate) struct Request {
    /// The method or variable that chose the targets, and those targets. `None` for the defaults.
    chosen: Option<(&'static str, Vec<Target>)>,
    ptx: bool,
    any_gpu: bool,
}

impl Request {
    pub(crate) fn new(build: &Build) -> Result<Self, Error> {
        let chosen = match &build.architectures {
            Some(numbers) => Some((
                "`Build::architectures`",
                numbers.iter().copied().map(Target::real).collect(),
            )),
            None => from_environment()?,
        };
        match chosen {
            Some((who, targets)) if targets.is_empty() => {
                Err(Error(format!("{who} lists no architecture")))
            }
            chosen => Ok(Self {
                chosen,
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
        let defaults = DEFAULTS
            .into_iter()
            .filter(|number| known.contains(number))
            .map(Target::real);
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
        Ok(self.complete(targets))
    }
}

fn from_environment() -> Result<Option<(&'static str, Vec<Target>)>, Error> {
    for name in ["CUDAARCHS", "CUDA_COMPUTE_CAP"] {
        let Some(value) = cargo::variable(name) else {
            continue;
        };
        let value = value.to_string_lossy();
        // These are CMake's ways to leave the choice open.
        if ["native", "all", "all-major"].contains(&value.trim()) {
            continue;
        }
        let words = value.split([';', ',', ' ']).filter(|word| !word.is_empty());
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
