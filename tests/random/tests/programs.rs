//! Random kernels agree with their plain functions, on every SIMD level and through real PTX.

use fused_random::{Campaign, Family, Report};

fn assert_no_findings(report: &Report, family: &str) {
    let findings = Vec::from_iter(report.findings.iter().map(ToString::to_string));
    assert!(
        findings.is_empty(),
        "`fused-random show {family} SEED` prints a kernel:\n{}",
        findings.join("\n")
    );
}

#[test]
fn random_kernels_agree_with_rustc() {
    let report = Campaign::new("programs")
        .run(Family::General, 0..200)
        .unwrap();
    assert_no_findings(&report, "general");
    assert_eq!(report.ran, 200);
}

#[test]
fn random_gradients_and_reductions_agree_with_rustc() {
    let report = Campaign::new("gradients")
        .run(Family::Differentiable, 0..24)
        .unwrap();
    assert_no_findings(&report, "differentiable");
    assert!(report.ran >= 15, "only {} kernels ran", report.ran);
    assert!(
        report.gradients >= 3 * report.ran,
        "only {} gradients were compared",
        report.gradients
    );
}
