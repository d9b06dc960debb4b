//! The packages that Cargo has unpacked in its home folder, from registries and from git.

use std::path::{Path, PathBuf};
use std::{env, fs};

fn folders(parent: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut paths = Vec::from_iter(folders.map(|entry| entry.path()));
    paths.sort();
    paths
}

/// The manifests that mention `dependency`. Given the text of a lock file, it leaves out the versions
/// and commits that are not there.
pub(super) fn manifests(dependency: &str, lock: Option<&str>) -> Vec<PathBuf> {
    let default = || Some(env::home_dir()?.join(".cargo"));
    let Some(home) = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(default)
    else {
        return Vec::new();
    };
    let within = |store: &str, is_locked: fn(&str, &str) -> bool| {
        let mut all = Vec::from_iter(
            folders(&home.join(store))
                .iter()
                .flat_map(|source| folders(source)),
        );
        all.retain(|folder| {
            let name = folder.file_name().unwrap_or_default().to_string_lossy();
            lock.is_none_or(|lock| is_locked(lock, &name))
        });
        all
    };
    // A package's folder is its name and version, and a checkout's is the start of its commit.
    let mut packages = within("registry/src", |lock, folder| {
        let mut parts = folder
            .match_indices('-')
            .map(|(at, _)| (&folder[..at], &folder[at + 1..]));
        parts.any(|(name, version)| {
            lock.contains(&format!("name = \"{name}\"\nversion = \"{version}\""))
        })
    });
    let mut pending = within("git/checkouts", |lock, commit| {
        lock.contains(&format!("#{commit}"))
    });
    while let Some(folder) = pending.pop() {
        pending.extend(
            folders(&folder)
                .into_iter()
                .filter(|inner| !inner.ends_with(".git")),
        );
        packages.push(folder);
    }
    let mentions = |manifest: &PathBuf| {
        fs::read_to_string(manifest).is_ok_and(|text| text.contains(dependency))
    };
    packages
        .iter()
        .map(|folder| folder.join("Cargo.toml"))
        .filter(mentions)
        .collect()
}
