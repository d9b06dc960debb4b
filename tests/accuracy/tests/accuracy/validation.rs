//! NumPy's validation set, from the installed package.

use fused_kernel_accuracy::table::find;
use fused_kernel_accuracy::{Real, oracle};

use crate::everywhere;

const NAMES: [(&str, &str); 20] = [
    ("arccos", "acos"),
    ("arccosh", "acosh"),
    ("arcsin", "asin"),
    ("arcsinh", "asinh"),
    ("arctan", "atan"),
    ("arctanh", "atanh"),
    ("cbrt", "cbrt"),
    ("cos", "cos"),
    ("cosh", "cosh"),
    ("exp", "exp"),
    ("exp2", "exp2"),
    ("expm1", "exp_m1"),
    ("log", "ln"),
    ("log10", "log10"),
    ("log1p", "ln_1p"),
    ("log2", "log2"),
    ("sin", "sin"),
    ("sinh", "sinh"),
    ("tan", "tan"),
    ("tanh", "tanh"),
];

/// The input's bits, the output's bits and the tolerance of each row of one type.
fn rows(text: &str, dtype: &str) -> Vec<[u64; 3]> {
    let prefix = format!("np.{dtype},");
    let parse = |line: &str| {
        let mut fields = line
            .trim()
            .split(',')
            .map(|field| field.trim_start_matches("0x"));
        [16, 16, 10].map(|radix| u64::from_str_radix(fields.next().unwrap(), radix).unwrap())
    };
    text.lines()
        .filter_map(|line| line.strip_prefix(&prefix))
        .map(parse)
        .collect()
}

/// Adds the failing rows to `failures`, and gives the number of rows.
fn validate<T: Real>(name: &str, text: &str, failures: &mut Vec<String>) -> usize {
    let rows = rows(text, T::DTYPE);
    let x: Vec<T> = rows.iter().map(|row| T::with_bits(row[0])).collect();
    let results = everywhere(find(name).unwrap(), &x, &x);
    for (&[input, output, tolerance], found) in rows.iter().zip(results) {
        let mut allowed = output.saturating_sub(tolerance)..=output + tolerance;
        let expected = T::with_bits(output);
        let is_nan = |x: T| x.into().is_nan();
        if is_nan(found) != is_nan(expected) || !allowed.any(|bits| T::with_bits(bits).same(found))
        {
            failures.push(format!(
                "{name}({:e}) is {found:e}, not {expected:e}",
                T::with_bits(input)
            ));
        }
    }
    rows.len()
}

#[test]
fn every_row_passes_at_its_tolerance() {
    let folder = oracle::numpy_data();
    let (mut count, mut failures) = (0, Vec::new());
    for (theirs, ours) in NAMES {
        let text =
            std::fs::read_to_string(folder.join(format!("umath-validation-set-{theirs}.csv")))
                .unwrap();
        count += validate::<f32>(ours, &text, &mut failures)
            + validate::<f64>(ours, &text, &mut failures);
    }
    assert!(failures.is_empty(), "{failures:#?}");
    assert_eq!(count, 26_610);
}
