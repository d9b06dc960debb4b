//! Compares results with those of another library, which the Python named by `PYTHON` runs.

use std::io::Write;
use std::process::{Command, Stdio};

use fused_kernel::ndarray::Array1;

use crate::{Item, On, Outcome, assert_near, same_on_cpus};

/// The calls for a Python script to make, and what each should give.
///
/// The script gets a line of JSON for each: the name, and each argument's shape and numbers. It
/// prints a line of all the numbers in the results.
#[derive(Default)]
pub struct PeerCases {
    requests: String,
    /// The name, the tolerance, and all the numbers that our call gave.
    found: Vec<(&'static str, f64, Vec<f64>)>,
}

/// The outermost shape, and all the numbers.
fn numbers(outcome: &dyn Outcome) -> (Vec<usize>, Vec<f64>) {
    let mut items = Vec::new();
    outcome.flatten(&mut items);
    let shape = match items.first() {
        Some(Item::Shape(shape)) => shape.clone(),
        _ => Vec::new(),
    };
    let number = |item| match item {
        Item::Float(value, _) => Some(value),
        Item::Integer(value) => Some(value as f64),
        Item::Shape(_) => None,
        Item::Failed(index) => panic!("element {index} failed"),
    };
    (shape, items.into_iter().filter_map(number).collect())
}

impl PeerCases {
    /// Runs `call` on every back end. The script's function `name` must give the same for `arguments`.
    pub fn add<R: Outcome>(
        &mut self,
        name: &'static str,
        tolerance: f64,
        arguments: &[&dyn Outcome],
        call: impl Fn(On) -> R,
    ) {
        let arguments = arguments.iter().map(|argument| {
            let (shape, values) = numbers(*argument);
            format!("[{shape:?}, {values:?}]")
        });
        self.requests += &format!("[{name:?}, [{}]]\n", Vec::from_iter(arguments).join(", "));
        let (_, found) = numbers(&same_on_cpus(tolerance, call));
        self.found.push((name, tolerance, found));
    }

    /// The name of each case.
    pub fn names(&self) -> Vec<&'static str> {
        self.found.iter().map(|case| case.0).collect()
    }

    /// Runs the script, and asserts that it agrees on each case.
    pub fn assert_agree_with(self, script: &str) {
        let advice =
            "PYTHON must name a Python that has the packages in benches/peers/requirements.txt";
        let mut python = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()))
            .args(["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect(advice);
        let sent = (python.stdin.take().unwrap()).write_all(self.requests.as_bytes());
        let output = python.wait_with_output().unwrap();
        assert!(output.status.success() && sent.is_ok(), "{advice}");

        let expected = String::from_utf8(output.stdout).unwrap();
        assert_eq!(expected.lines().count(), self.found.len());
        for ((name, tolerance, found), expected) in self.found.into_iter().zip(expected.lines()) {
            println!("{name}: {} numbers, within {tolerance}", found.len());
            let expected = expected.split(' ').map(|value| value.parse().unwrap());
            assert_near(&found, &Array1::<f64>::from_iter(expected), tolerance);
        }
    }
}
