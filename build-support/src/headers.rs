//! The user's headers, and those that they include.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use crate::{Error, cargo};

/// The text of the headers and of all that they include from their own folders or from `folders`.
///
/// It does not ask nvcc, as a prebuilt fatbin must be judged without one. So it follows every
/// `#include`, whatever `#if` is around it.
pub(crate) fn contents(headers: &[PathBuf], folders: &[PathBuf]) -> Result<String, Error> {
    folders.iter().for_each(|folder| cargo::watch(folder));
    let (mut all, mut seen) = (String::new(), BTreeSet::new());
    let mut pending = headers.to_vec();
    while let Some(header) = pending.pop() {
        let real = header.canonicalize();
        if !seen.insert(real.map_err(Error::io("find the header", &header))?) {
            continue;
        }
        cargo::watch(&header);
        let bytes = fs::read(&header).map_err(Error::io("read", &header))?;
        for line in String::from_utf8_lossy(&bytes).lines() {
            all.extend([line, "\n"]);
            if let Some(name) = included(line) {
                let files = folders.iter().map(|folder| folder.join(name));
                let beside = header.parent().map(|folder| folder.join(name));
                pending.extend(
                    beside
                        .into_iter()
                        .chain(files)
                        .filter(|file| file.is_file()),
                );
            }
        }
        all.push('\0');
    }
    Ok(all)
}

fn included(line: &str) -> Option<&str> {
    let directive = line
        .trim_start_matches('\u{feff}')
        .trim_start()
        .strip_prefix('#')?;
    let name = directive.trim_start().strip_prefix("include")?.trim_start();
    name.strip_prefix(['"', '<'])?.split(['"', '>']).next()
}
