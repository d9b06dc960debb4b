//! Runs decoded kernels.

mod counts;
mod grid;
mod heap;
mod meeting;
mod memory;
mod program;
mod races;
mod warp;

pub(crate) use counts::{append_line, counts_file};
pub(crate) use grid::Launch;
pub(crate) use heap::{Clock, Heap};
pub(crate) use meeting::{Meeting, MeetingKind, Shuffle, Vote};
pub(crate) use memory::{Access, Space};
pub(crate) use program::{Instruction, Label, Op, Program, Register, Special, Update, lanewise};
pub(crate) use races::AccessKind;

/// Fills fresh memory and registers. It is not a NaN, which a comparison might forgive.
pub(crate) const POISON: u64 = 0xdbdb_dbdb_dbdb_dbdb;
