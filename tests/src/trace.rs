//! Records results, so that runs on different processors can be compared.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;

use crate::outcome::{Item, Outcome};

/// If `FUSED_TEST_TRACE` names a file, adds a line to it: the test's name and a hash of the result's bits.
pub(crate) fn record(result: &impl Outcome, context: &str) {
    let Some(path) = std::env::var_os("FUSED_TEST_TRACE") else {
        return;
    };
    let (mut items, mut hasher) = (Vec::new(), DefaultHasher::new());
    result.flatten(&mut items);
    for item in items {
        match item {
            Item::Float(value, rank) => (!value.is_nan()).then_some(rank).hash(&mut hasher),
            Item::Integer(value) => value.hash(&mut hasher),
            Item::Shape(shape) => shape.hash(&mut hasher),
            Item::Failed(index) => index.hash(&mut hasher),
        }
    }
    let test = std::thread::current();
    let line = format!(
        "{}{context} {:016x}\n",
        test.name().unwrap_or("?"),
        hasher.finish()
    );
    let file = File::options().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(line.as_bytes()))
        .expect("the trace can be written");
}
