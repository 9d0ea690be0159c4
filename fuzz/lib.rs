//! The checks behind the fuzz targets. Those that take files from `tests/frozen` are shared with the tests.

pub mod differential;
mod party;
#[path = "../tests/files/resave.rs"]
pub mod resave;
#[path = "../tests/files/specimen.rs"]
pub mod specimen;
