//! What a launch executes and moves, for `FUSED_TEST_DRIVER_COUNTS`.

use super::program::{Op, Program};
use crate::controls::COUNTS_FILE;
use crate::error::{Result, error};
use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

/// The unit in which a GPU moves global memory, in bytes.
const SECTOR_BYTES: u64 = 32;

/// The file that this thread's launches append their counts to.
pub(crate) fn counts_file() -> Option<PathBuf> {
    COUNTS_FILE.try_with(|file| file.borrow().clone()).ok()?
}

#[derive(Default)]
pub(super) struct Counts {
    instructions: u64,
    loaded_bytes: u64,
    stored_bytes: u64,
    sectors: u64,
    /// The sectors that the warp's current instruction has touched.
    touched: Vec<u64>,
}

impl Counts {
    /// The lanes in `mask` have reached operation number `at`, whether or not its guard lets them run it.
    pub(super) fn step(&mut self, program: &Program, at: usize, mask: u32) {
        self.touched.clear();
        // One instruction may be decoded into several operations.
        if at == 0 || program.code[at - 1].source != program.code[at].source {
            self.instructions += u64::from(mask.count_ones());
        }
    }

    /// One thread accesses global memory. An atomic both loads and stores.
    pub(super) fn access(&mut self, op: &Op, address: u64, length: usize) {
        if !matches!(op, Op::Store(..)) {
            self.loaded_bytes += length as u64;
        }
        if !matches!(op, Op::Load(..)) {
            self.stored_bytes += length as u64;
        }
        if !self.touched.contains(&(address / SECTOR_BYTES)) {
            self.touched.push(address / SECTOR_BYTES);
            self.sectors += 1;
        }
    }

    pub(super) fn append_to(&self, path: &Path, program: &Program) -> Result {
        let fields = [
            ("instructions", self.instructions),
            ("loaded_bytes", self.loaded_bytes),
            ("stored_bytes", self.stored_bytes),
            ("sectors", self.sectors),
            ("parameter_bytes", program.parameters.size as u64),
        ];
        let fields = fields.map(|(name, count)| format!(", \"{name}\": {count}"));
        // A PTX name has no character that JSON would escape.
        append_line(
            path,
            &format!("\"entry\": \"{}\"{}", program.name, fields.concat()),
        )
    }
}

/// Appends a JSON object with these fields.
pub(crate) fn append_line(path: &Path, fields: &str) -> Result {
    let file = OpenOptions::new().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(format!("{{{fields}}}\n").as_bytes()))
        .map_err(|why| error!(LAUNCH_FAILED, "cannot append to {}: {why}", path.display()))
}
