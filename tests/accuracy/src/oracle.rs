//! Questions for `oracle.py`, which the interpreter named by `PYTHON` runs.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::Real;

/// The errors of `results` in ULP, by mpmath. The arguments must be finite and not zero.
pub fn errors<T: Real>(name: &str, [x, y, results]: [&[T]; 3]) -> Vec<f64> {
    numbers(&["errors", name, T::DTYPE], &[x, y, results])
}

/// What a ufunc of NumPy gives. One with a single argument ignores `y`.
pub fn numpy<T: Real>(name: &str, x: &[T], y: &[T]) -> Vec<T> {
    let answers = numbers(&["numpy", name, T::DTYPE], &[x, y]);
    answers.into_iter().map(T::nearest).collect()
}

/// The folder of NumPy's validation set.
pub fn numpy_data() -> PathBuf {
    String::from_utf8_lossy(&ask(&["data"], &[])).trim().into()
}

fn numbers<T: Real>(arguments: &[&str], columns: &[&[T]]) -> Vec<f64> {
    let rows = (0..columns[0].len()).flat_map(|i| columns.iter().map(move |column| column[i]));
    let input: Vec<u8> = rows.flat_map(|x| f64::to_ne_bytes(x.into())).collect();
    let output = ask(arguments, &input);
    assert_eq!(output.len(), 8 * columns[0].len());
    output
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| f64::from_ne_bytes(bytes))
        .collect()
}

fn ask(arguments: &[&str], input: &[u8]) -> Vec<u8> {
    let python = std::env::var_os("PYTHON").unwrap_or("python3".into());
    let advice = "set PYTHON to an interpreter that has mpmath and NumPy";
    let mut child = Command::new(&python)
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/oracle.py"))
        .args(arguments)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap_or_else(|error| panic!("cannot run {python:?} ({error}): {advice}"));
    let sent = child
        .stdin
        .take()
        .expect("stdin is a pipe")
        .write_all(input);
    let output = child.wait_with_output().expect("the child was started");
    assert!(
        sent.is_ok() && output.status.success(),
        "oracle.py {arguments:?} failed: {advice}"
    );
    output.stdout
}
