//! In the IR interpreter, the passes keep a kernel's results, and gradients match finite differences.

use fused_random::{Family, Inputs, Tally};

fn assert_no_findings(tally: &Tally, hint: &str) {
    let findings = tally.findings.iter();
    let findings =
        Vec::from_iter(findings.map(|(seed, problem)| format!("seed {seed}: {problem}")));
    assert!(findings.is_empty(), "{hint}\n{}", findings.join("\n"));
}

/// How many kernels of each family a quick run checks.
const COUNTS: [(Family, usize); 7] = [
    (Family::General, 1000),
    (Family::Arrays, 500),
    (Family::Types, 250),
    (Family::Differentiable, 60),
    (Family::Recurrences, 50),
    (Family::Gathers, 50),
    (Family::Structs, 30),
];

fn check(family: Family, first: usize, count: usize) {
    let tally = family.interpret(first as u64..(first + count) as u64);
    let hint = format!("`fused-random show {} SEED` prints a kernel", family.name());
    assert_no_findings(&tally, &hint);
    assert!(tally.compiled >= count * 99 / 100, "{:?}", tally.refusals);
    assert!(tally.values >= 2 * count, "{family:?}: {tally}");
    if family.is_smooth() {
        assert!(tally.gradients >= 3 * count, "{family:?}: {tally}");
        assert!(tally.skipped <= tally.gradients / 8, "{family:?}: {tally}");
    }
    assert!(
        family != Family::Recurrences || tally.modes >= count,
        "{tally}"
    );
}

#[test]
fn the_passes_keep_the_results_of_random_kernels() {
    for (family, count) in COUNTS.into_iter().filter(|it| !it.0.is_smooth()) {
        check(family, 0, count);
    }
}

#[test]
fn derivatives_of_random_kernels_match_finite_differences() {
    for (family, count) in COUNTS.into_iter().filter(|it| it.0.is_smooth()) {
        check(family, 0, count);
    }
}

#[test]
#[ignore = "slow: interprets 2,000 more kernels of each family"]
fn many_more_kernels_are_right() {
    for (family, count) in COUNTS {
        check(family, count, 2000);
    }
}

#[test]
fn a_wrong_custom_rule_is_found() {
    let check = |slope: f64| {
        let source = format!(
            "#[fused_fn] fn rule(x: f64, g: f64) -> f64 {{ {slope:?} * x * g }}
             #[fused_fn(vjp = rule)] fn square(x: f64) -> f64 {{ x * x }}
             #[fused_kernel(grad)] fn kernel(x: &[f64]) -> f64 {{ x.iter().map(|x| square(*x)).sum() }}"
        );
        let mut tally = Tally::default();
        tally.check(&source, Inputs::Modest, 0);
        (tally.gradients > 0, tally.findings.len())
    };
    assert_eq!(check(2.0), (true, 0));
    assert_eq!(check(2.001).1, 1);
}

/// These are inlined by the front end, where large values inside them could excuse every comparison.
#[test]
fn gradients_of_complex_functions_are_really_compared() {
    let calls = "exp() ln() sqrt() inv() finv() powi(-2) powf(0.7) powc(z) sin() cos() tan() sinh() cosh() tanh()";
    for call in calls.split(' ') {
        let source = format!(
            "#[fused_kernel(grad)] fn kernel(z: Complex<f64>) -> Complex<f64> {{ z.{call} }}"
        );
        let mut tally = Tally::default();
        (0..3).for_each(|seed| tally.check(&source, Inputs::Modest, seed));
        assert_no_findings(&tally, call);
        assert!(tally.gradients >= 5, "{call}: {tally}");
    }
}
