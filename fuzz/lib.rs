//! The checks behind the fuzz targets, which are shared with the tests.

#[path = "../tests/files/resave.rs"]
pub mod resave;
#[path = "../tests/files/specimen.rs"]
pub mod specimen;
