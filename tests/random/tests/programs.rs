//! Random kernels agree with their plain functions, on every SIMD level and through real PTX.

use fused_random::Campaign;

#[test]
fn random_kernels_agree_with_rustc() {
    let report = Campaign::new("programs").run(0..200).unwrap();
    let findings = Vec::from_iter(report.findings.iter().map(ToString::to_string));
    assert!(
        findings.is_empty(),
        "`fused-random show SEED` prints a kernel:\n{}",
        findings.join("\n")
    );
    assert_eq!(report.ran, 200);
}
