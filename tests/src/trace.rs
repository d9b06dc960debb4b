//! Records results, so that runs on different platforms can be compared.

use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::panic::Location;

use crate::outcome::{Item, Outcome};

/// If `FUSED_TEST_TRACE` names a file, adds a line to it: the test's source line and a hash of the result's bits.
#[track_caller]
pub(crate) fn record(result: &impl Outcome, context: &str) {
    let Some(path) = std::env::var_os("FUSED_TEST_TRACE") else {
        return;
    };
    let (mut items, mut hasher) = (Vec::new(), DefaultHasher::new());
    result.flatten(&mut items);
    // Not through `Hash`, whose output depends on the width of `usize`.
    for item in items {
        match item {
            Item::Float(value, _) if value.is_nan() => hasher.write(b"NaN"),
            Item::Float(_, rank) => hasher.write_i64(rank),
            Item::Integer(value) => hasher.write_i128(value),
            Item::Shape(shape) => hasher.write(format!("{shape:?}").as_bytes()),
            Item::Failed(index) => hasher.write(format!("failed at {index}").as_bytes()),
        }
    }
    let line = format!("{}{context} {:016x}\n", Location::caller(), hasher.finish());
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(line.as_bytes()))
        .expect("the trace can be written");
}
