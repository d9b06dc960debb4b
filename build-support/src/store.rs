//! A folder of fatbins. It may be damaged or stale, so every entry is checked when it is read.
//!
//! An entry is `NAME.fatbin` and `NAME.targets`. The lines of the second describe the fatbin, and
//! give a checksum of that, of the fatbin and of the recipe from which it was made.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{fs, process};

use fused_kernel_compiler::content_hash;

use crate::Error;

const EXTENSIONS: [&str; 4] = ["fatbin", "targets", "cu", "error"];

pub(crate) struct Fatbin {
    pub(crate) bytes: Vec<u8>,
    /// Its targets and toolkit, in one line.
    pub(crate) description: String,
}

impl Fatbin {
    fn checksum(&self, name: &str, recipe: u128) -> String {
        let summary = format!(
            "{name} {recipe} {} {}",
            content_hash(&self.bytes),
            self.description
        );
        format!("{:032x}", content_hash(summary.as_bytes()))
    }
}

pub(crate) struct Store(pub(crate) PathBuf);

impl Store {
    pub(crate) fn path(&self, name: &str, extension: &str) -> PathBuf {
        self.0.join(format!("{name}.{extension}"))
    }

    /// The entry, if it is whole and was made from this recipe.
    pub(crate) fn get(&self, name: &str, recipe: u128) -> Option<Fatbin> {
        let record = fs::read_to_string(self.path(name, "targets")).ok()?;
        let mut lines = record.lines();
        let bytes = fs::read(self.path(name, "fatbin")).ok()?;
        let fatbin = Fatbin {
            bytes,
            description: lines.next()?.to_owned(),
        };
        (lines.next()? == fatbin.checksum(name, recipe)).then_some(fatbin)
    }

    pub(crate) fn put(&self, name: &str, recipe: u128, fatbin: &Fatbin) -> Result<(), Error> {
        self.write(name, "fatbin", &fatbin.bytes)?;
        let record = format!(
            "{}\n{}\n",
            fatbin.description,
            fatbin.checksum(name, recipe)
        );
        self.write(name, "targets", record.as_bytes())
    }

    /// Replaces a file atomically. One that is already right keeps its modification time.
    pub(crate) fn write(&self, name: &str, extension: &str, bytes: &[u8]) -> Result<(), Error> {
        let path = self.path(name, extension);
        if fs::read(&path).is_ok_and(|held| held == bytes) {
            return Ok(());
        }
        fs::create_dir_all(&self.0).map_err(Error::io("create", &self.0))?;
        let draft = self.draft();
        let written = fs::write(&draft, bytes).and_then(|()| fs::rename(&draft, &path));
        written
            .inspect_err(|_| drop(fs::remove_file(&draft)))
            .map_err(Error::io("write", &path))
    }

    /// A temporary path that no other writer has. Builds in separate containers can have one process id.
    pub(crate) fn draft(&self) -> PathBuf {
        static DRAFTS: AtomicU32 = AtomicU32::new(0);
        let time = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_nanos();
        let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
        self.path(&format!("{}-{time}-{number}", process::id()), "draft")
    }

    /// Removes the entries that fail the test. Files that are not ours stay.
    pub(crate) fn retain(&self, keep: impl Fn(&str) -> bool) -> Result<(), Error> {
        for file in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            let path = file.path();
            if entry_name(&path).is_some_and(|name| !keep(name)) {
                fs::remove_file(&path).map_err(Error::io("remove", &path))?;
            }
        }
        Ok(())
    }
}

/// The name of the entry that a file belongs to, if it is ours. Our names end in a hash.
fn entry_name(path: &Path) -> Option<&str> {
    let (name, extension) = path.file_name()?.to_str()?.rsplit_once('.')?;
    let (_, hash) = name.rsplit_once('-')?;
    let hashed = hash.len() == 32 && hash.bytes().all(|digit| digit.is_ascii_hexdigit());
    (hashed && EXTENSIONS.contains(&extension)).then_some(name)
}
