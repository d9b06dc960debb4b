//! In the IR interpreter, the passes keep a kernel's results, and gradients match finite differences.

use fused_random::{Family, Inputs, Tally};

fn assert_no_findings(tally: &Tally, hint: &str) {
    let findings = tally.findings.iter();
    let findings =
        Vec::from_iter(findings.map(|(seed, problem)| format!("seed {seed}: {problem}")));
    assert!(findings.is_empty(), "{hint}\n{}", findings.join("\n"));
}

#[test]
fn the_passes_keep_the_results_of_random_kernels() {
    const COUNT: usize = 1000;
    let tally = Family::General.interpret(0..COUNT as u64);
    assert_no_findings(&tally, "`fused-random show general SEED` prints a kernel");
    assert!(tally.compiled >= COUNT * 99 / 100, "{:?}", tally.refusals);
    assert!(tally.values >= 3 * COUNT, "{tally}");
}

#[test]
fn gradients_of_random_kernels_match_finite_differences() {
    const COUNT: usize = 2000;
    let tally = Family::Differentiable.interpret(0..COUNT as u64);
    let hint = "`fused-random show differentiable SEED` prints a kernel";
    assert_no_findings(&tally, hint);
    let is_expected = |message: &String| message.starts_with("a loop ");
    assert!(
        tally.refusals.keys().all(is_expected),
        "{:?}",
        tally.refusals
    );
    assert!(tally.compiled >= COUNT * 7 / 10, "{:?}", tally.refusals);
    assert!(tally.gradients >= 5 * COUNT / 2, "{tally}");
    assert!(tally.skipped <= tally.gradients / 10, "{tally}");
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
