//! Turning a panic in the game's own step or serde impl into an error.

use std::panic::{AssertUnwindSafe, catch_unwind};

use scylla_ser::{Error, Result};

/// `work` must not change a world, which a panic would leave half done.
pub(crate) fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let message = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
        Err(Error::custom(format_args!("the code of a saved type panicked: {message}")))
    })
}
