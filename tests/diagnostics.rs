//! The compile errors of the macros. `TRYBUILD=overwrite` accepts new wording.

#[test]
fn misuse_is_a_compile_error_that_says_what_to_do() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
