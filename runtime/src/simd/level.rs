//! Which instruction set to use.

use std::cell::Cell;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

const VARIABLE: &str = "FUSED_KERNEL_SIMD";
const LEVELS: [Level; 3] = [Level::Baseline, Level::Avx2, Level::Avx512];

/// An index into `LEVELS`, or past it until the level is known. Not a lock, which a fork could inherit held.
static CHOSEN: AtomicU8 = AtomicU8::new(u8::MAX);

thread_local! {
    static THREAD_CAP: Cell<Level> = const { Cell::new(Level::Avx512) };
}

/// An instruction set; also the index of its function in what `per_level!` gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub enum Level {
    /// SSE2 on x86-64, NEON on AArch64, SIMD128 on WebAssembly if the build enables it, and scalar code elsewhere.
    Baseline = 0,
    /// x86-64-v3.
    Avx2 = 1,
    /// x86-64-v4.
    Avx512 = 2,
}

/// `FUSED_KERNEL_SIMD` holds this, which names no level.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{VARIABLE} is `{0}`; expected `baseline`, `sse2`, `neon`, `avx2` or `avx512`")]
pub struct UnknownLevel(pub String);

impl Level {
    /// The best level that the machine has and that `FUSED_KERNEL_SIMD` and this thread's cap allow.
    #[inline]
    pub fn try_current() -> Result<Self, UnknownLevel> {
        let chosen = match LEVELS.get(usize::from(CHOSEN.load(Relaxed))) {
            Some(&level) => level,
            None => choose()?,
        };
        Ok(chosen.min(THREAD_CAP.get()))
    }

    /// As [`Level::try_current`], for callers that cannot fail: an unknown value means the baseline.
    #[inline]
    pub fn current() -> Self {
        Self::try_current().unwrap_or(Self::Baseline)
    }

    /// Every level up to the current one, lowest first.
    pub fn available() -> &'static [Self] {
        &LEVELS[..=Self::current() as usize]
    }

    /// Runs `work` with calls from this thread capped at this level.
    pub fn cap<R>(self, work: impl FnOnce() -> R) -> R {
        struct Restore(Level);
        impl Drop for Restore {
            fn drop(&mut self) {
                THREAD_CAP.set(self.0);
            }
        }
        let _restore = Restore(THREAD_CAP.replace(self));
        work()
    }

    /// The level's name, as `FUSED_KERNEL_SIMD` spells it.
    pub fn name(self) -> &'static str {
        ["baseline", "avx2", "avx512"][self as usize]
    }
}

/// A level that this machine has. Only detection makes one, so code for it may run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Detected(Level);

impl Detected {
    /// Every machine has it.
    pub(crate) const BASELINE: Self = Self(Level::Baseline);

    /// As [`Level::try_current`].
    #[inline]
    pub(crate) fn current() -> Result<Self, UnknownLevel> {
        Level::try_current().map(Self)
    }

    pub(crate) fn level(self) -> Level {
        self.0
    }

    /// This level's function, among those that `per_level!` gives.
    #[inline]
    pub(crate) fn pick<F: Copy>(self, functions: &[F; 3]) -> F {
        functions[self.0 as usize]
    }
}

#[cold]
fn choose() -> Result<Level, UnknownLevel> {
    let value = std::env::var_os(VARIABLE).unwrap_or_default();
    let level = parse_cap(&value.to_string_lossy())?.min(detect());
    CHOSEN.store(level as u8, Relaxed);
    Ok(level)
}

fn parse_cap(value: &str) -> Result<Level, UnknownLevel> {
    match value.trim().to_ascii_lowercase().as_str() {
        "baseline" | "sse2" | "neon" => Ok(Level::Baseline),
        "avx2" => Ok(Level::Avx2),
        "avx512" | "" => Ok(Level::Avx512),
        _ => Err(UnknownLevel(value.to_owned())),
    }
}

/// Must check every feature that `target!` enables.
fn detect() -> Level {
    #[cfg(target_arch = "x86_64")]
    if fearless_simd::Level::new().as_avx2().is_some() {
        let avx512 = is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512cd")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        return if avx512 { Level::Avx512 } else { Level::Avx2 };
    }
    Level::Baseline
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_parse_and_a_typo_is_an_error() {
        for level in LEVELS {
            assert_eq!(parse_cap(level.name()), Ok(level));
        }
        assert_eq!(parse_cap(" NEON"), Ok(Level::Baseline));
        assert_eq!(parse_cap(""), Ok(Level::Avx512));
        let message = parse_cap("avx3").unwrap_err().to_string();
        assert!(message.starts_with("FUSED_KERNEL_SIMD is `avx3`"));
    }

    #[test]
    #[cfg_attr(panic = "abort", ignore = "needs unwinding")]
    fn a_cap_holds_on_its_thread_until_it_unwinds() {
        let best = Level::current();
        let unwound = std::panic::catch_unwind(|| {
            Level::Baseline.cap(|| {
                let elsewhere = std::thread::spawn(Level::current).join().unwrap();
                std::panic::resume_unwind(Box::new((Level::current(), elsewhere)))
            })
        });
        let seen = unwound.unwrap_err().downcast::<(Level, Level)>().unwrap();
        assert_eq!(*seen, (Level::Baseline, best));
        assert_eq!(Level::Avx512.cap(Level::current), best);
    }
}
