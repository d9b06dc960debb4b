//! The libraries whose marked items a package's kernels may name. Cargo knows where their sources are.

mod downloads;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

use crate::cargo;

const RUNTIME: &str = "fused-kernel";

/// The root file of each library that the package depends on, and that depends on `fused-kernel`.
pub(super) fn roots(package: &Path) -> Vec<PathBuf> {
    let manifest = package.join("Cargo.toml");
    let workspaces = workspaces(package);
    let graph = |(workspace, features): &(PathBuf, Vec<String>)| {
        from_graph(&metadata(workspace, features)?, &manifest)
    };
    // Cargo gives no graph until it has downloaded every package, even those that only tests use.
    workspaces.iter().find_map(graph).unwrap_or_else(|| {
        let own = format!(
            "name = \"{}\"",
            env::var("CARGO_PKG_NAME").unwrap_or_default()
        );
        let mut locks = workspaces
            .iter()
            .filter_map(|(workspace, _)| lock_file(workspace));
        let lock = locks.find(|lock| lock.contains(&own));
        [
            by_paths(manifest.clone()),
            downloaded(&manifest, lock.as_deref()),
        ]
        .concat()
    })
}

/// The manifests whose lock file may have resolved the package, each with arguments that select features.
fn workspaces(package: &Path) -> Vec<(PathBuf, Vec<String>)> {
    let marks = [".cargo-ok", ".cargo-checksum.json"];
    let download = package
        .ancestors()
        .find(|folder| marks.iter().any(|file| folder.join(file).exists()));
    let target = env::var("TARGET")
        .ok()
        .map(|target| format!("--filter-platform={target}"));
    let Some(download) = download else {
        let features = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
        let arguments = target.into_iter().chain([format!("--features={features}")]);
        return vec![(package.join("Cargo.toml"), arguments.collect())];
    };
    let out = PathBuf::from(env::var_os("OUT_DIR").unwrap_or_default());
    // The workspace is above the target folder, unless that has been moved; or above the package, if that is vendored.
    let manifests = out
        .ancestors()
        .chain(download.ancestors().skip(1))
        .map(|folder| folder.join("Cargo.toml"))
        .filter(|file| file.exists());
    manifests
        .map(|manifest| (manifest, Vec::from_iter(target.clone())))
        .collect()
}

/// What `cargo metadata` says, without the network and without changing the lock file.
fn metadata(manifest: &Path, arguments: &[String]) -> Option<Value> {
    let mut command = Command::new(env::var_os("CARGO")?);
    command.args([
        "metadata",
        "--format-version=1",
        "--frozen",
        "--manifest-path",
    ]);
    // Cargo reads its configuration, such as where sources are vendored, from the current folder upwards.
    command.current_dir(manifest.parent()?);
    let output = command.arg(manifest).args(arguments).output().ok()?;
    let metadata: Value = serde_json::from_slice(&output.stdout).ok()?;
    // A new version of a dependency does not run a build script again.
    cargo::watch(&Path::new(metadata["workspace_root"].as_str()?).join("Cargo.lock"));
    Some(metadata)
}

/// The text of the lock file of a manifest's workspace.
fn lock_file(manifest: &Path) -> Option<String> {
    let metadata = metadata(manifest, &["--no-deps".into()])?;
    let file = Path::new(metadata["workspace_root"].as_str()?).join("Cargo.lock");
    Some(fs::read_to_string(file).ok()?.replace('\r', ""))
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn package_at<'a>(metadata: &'a Value, manifest: &Path) -> Option<&'a Value> {
    let wanted = manifest.canonicalize().ok()?;
    let is_it = |package: &&Value| {
        let own = package["manifest_path"].as_str().map(Path::new);
        own.is_some_and(|own| own.canonicalize().is_ok_and(|own| own == wanted))
    };
    list(&metadata["packages"]).find(is_it)
}

fn library(package: &Value) -> Option<PathBuf> {
    let is_library =
        |target: &&Value| list(&target["kind"]).any(|kind| kind == "lib" || kind == "rlib");
    Some(
        list(&package["targets"]).find(is_library)?["src_path"]
            .as_str()?
            .into(),
    )
}

/// Whether code can name a dependency of this kind. Only the package's own tests see those for development.
fn is_visible(kind: &Value, is_own: bool) -> bool {
    kind.is_null() || (is_own && kind == "dev")
}

fn from_graph(metadata: &Value, manifest: &Path) -> Option<Vec<PathBuf>> {
    let by_id =
        |all| BTreeMap::from_iter(list(all).filter_map(|each| Some((each["id"].as_str()?, each))));
    let (packages, nodes) = (
        by_id(&metadata["packages"]),
        by_id(&metadata["resolve"]["nodes"]),
    );
    let own = package_at(metadata, manifest)?["id"].as_str()?;
    let below = |start: &str| {
        let (mut seen, mut pending) = (BTreeSet::new(), Vec::from_iter(nodes.get(start)));
        while let Some(node) = pending.pop() {
            let is_used = |edge: &&Value| {
                list(&edge["dep_kinds"]).any(|it| is_visible(&it["kind"], node["id"] == own))
            };
            let ids = list(&node["deps"])
                .filter(is_used)
                .filter_map(|edge| edge["pkg"].as_str());
            pending.extend(
                ids.filter(|id| seen.insert(*id))
                    .filter_map(|id| nodes.get(id)),
            );
        }
        seen
    };
    let is_runtime = |id: &str| {
        packages
            .get(id)
            .is_some_and(|package| package["name"] == RUNTIME)
    };
    let users = below(own)
        .into_iter()
        .filter(|id| *id != own && below(id).into_iter().any(is_runtime));
    Some(users.filter_map(|id| library(packages.get(id)?)).collect())
}

/// As [`from_graph`], for the libraries that are reached by `path` alone.
fn by_paths(own: PathBuf) -> Vec<PathBuf> {
    let (mut manifests, mut roots, mut next) = (vec![own], Vec::new(), 0);
    while let Some(manifest) = manifests.get(next).cloned() {
        let metadata = metadata(&manifest, &["--no-deps".into()]).unwrap_or_default();
        if let Some(package) = package_at(&metadata, &manifest) {
            roots.extend(library(package).filter(|_| next > 0));
            let is_used =
                |edge: &&Value| edge["name"] != RUNTIME && is_visible(&edge["kind"], next == 0);
            for folder in list(&package["dependencies"])
                .filter(is_used)
                .filter_map(|edge| edge["path"].as_str())
            {
                let found = Path::new(folder).join("Cargo.toml");
                if !manifests.contains(&found) {
                    manifests.push(found);
                }
            }
        }
        next += 1;
    }
    roots
}

/// As [`from_graph`], for the libraries from registries and from git. It may give too many, which only costs time.
fn downloaded(own: &Path, lock: Option<&str>) -> Vec<PathBuf> {
    let root = |manifest: PathBuf| {
        let metadata = metadata(&manifest, &["--no-deps".into()])?;
        let package = package_at(&metadata, &manifest)?;
        let uses_runtime =
            |edge: &Value| edge["name"] == RUNTIME && is_visible(&edge["kind"], false);
        let is_locked =
            lock.is_none_or(|lock| lock.contains(&format!("name = {}", package["name"])));
        library(package).filter(|_| is_locked && list(&package["dependencies"]).any(uses_runtime))
    };
    let others = downloads::manifests(RUNTIME, lock)
        .into_iter()
        .filter(|manifest| manifest != own);
    others.filter_map(root).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libraries_are_found_with_a_resolved_graph_and_without_one() {
        let folder =
            env::temp_dir().join(format!("fused-kernel-dependencies-{}", std::process::id()));
        let packages: [(&str, &[&str]); 5] = [
            ("app", &["facade", "unrelated"]),
            ("facade", &["shapes"]),
            ("shapes", &[RUNTIME]),
            ("unrelated", &[]),
            (RUNTIME, &[]),
        ];
        for (name, needs) in packages {
            let needs: String = needs
                .iter()
                .map(|each| format!("dependencies.{each}.path = '../{each}'\n"))
                .collect();
            let manifest = format!("package = {{ name = '{name}', edition = '2024' }}\n{needs}");
            fs::create_dir_all(folder.join(name).join("src")).unwrap();
            fs::write(folder.join(name).join("Cargo.toml"), manifest).unwrap();
            fs::write(folder.join(name).join("src/lib.rs"), "").unwrap();
        }
        fs::write(
            folder.join("Cargo.toml"),
            "workspace = { members = ['app'], resolver = '3' }",
        )
        .unwrap();
        let found = || {
            let name = |root: PathBuf| {
                root.iter()
                    .nth_back(2)
                    .unwrap()
                    .to_str()
                    .unwrap()
                    .to_owned()
            };
            // Without a lock file, whatever this machine has downloaded may come too.
            let roots = roots(&folder.join("app")).into_iter();
            let own = roots.filter(|root| {
                root.to_string_lossy()
                    .contains("fused-kernel-dependencies-")
            });
            BTreeSet::from_iter(own.map(name))
        };
        // Without a lock file, Cargo resolves nothing.
        assert!(
            found().iter().eq(["facade", "shapes", "unrelated"]),
            "{:?}",
            found()
        );
        let mut lock = Command::new(env!("CARGO"));
        let lock = lock
            .args(["generate-lockfile", "--offline", "--quiet"])
            .current_dir(&folder);
        assert!(lock.status().unwrap().success());
        assert!(found().iter().eq(["facade", "shapes"]), "{:?}", found());
        fs::remove_dir_all(folder).unwrap();
    }
}
