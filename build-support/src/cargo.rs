//! What a build script and Cargo tell each other.

use std::env;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use crate::Error;

pub(crate) struct Package {
    pub(crate) name: String,
    pub(crate) folder: PathBuf,
    pub(crate) out: PathBuf,
}

impl Package {
    pub(crate) fn current() -> Result<Self, Error> {
        let given = |name| {
            env::var_os(name).ok_or_else(|| {
                Error(format!(
                    "{name} is not set; call `compile` from a build script"
                ))
            })
        };
        Ok(Self {
            name: given("CARGO_PKG_NAME")?.to_string_lossy().into_owned(),
            folder: given("CARGO_MANIFEST_DIR")?.into(),
            out: given("OUT_DIR")?.into(),
        })
    }
}

/// The variable, unless it is empty. A change to it runs the script again.
pub(crate) fn variable(name: &str) -> Option<OsString> {
    println!("cargo::rerun-if-env-changed={name}");
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Runs the script again when the file, or anything in the folder, changes.
pub(crate) fn watch(path: &Path) {
    // A missing path would run it every time, and so would one that the script itself writes.
    let generated = env::var_os("OUT_DIR").is_some_and(|out| path.starts_with(out));
    if path.exists() && !generated {
        println!("cargo::rerun-if-changed={}", path.display());
    }
}

/// Sets a variable for the compiler, and so for the macro.
pub(crate) fn export(name: &str, value: impl Display) {
    println!("cargo::rustc-env={name}={value}");
}

pub(crate) fn warn(message: &str) {
    println!("cargo::warning={message}");
}

/// How many processes the script may run at once.
pub(crate) fn jobs() -> usize {
    env::var("NUM_JOBS")
        .ok()
        .and_then(|jobs| jobs.parse().ok())
        .unwrap_or(1)
        .max(1)
}
