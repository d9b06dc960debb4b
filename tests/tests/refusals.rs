//! What the compiler refuses, and how it says so. `TRYBUILD=overwrite` records new messages.

#[test]
fn each_refusal_names_its_expression_and_a_remedy() {
    trybuild::TestCases::new().compile_fail("refusals/*.rs");
}
