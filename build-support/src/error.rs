//! Why a build did not succeed.

use std::path::Path;
use std::{fmt, io};

/// Why the kernels could not be compiled. Its message says what to do.
#[derive(Clone, Debug)]
pub struct Error(pub(crate) String);

impl Error {
    /// For `map_err`, where `action` is a verb such as "write".
    pub(crate) fn io(action: &str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |error| Self(format!("cannot {action} {}: {error}", path.display()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}
