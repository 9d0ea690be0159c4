//! Counting the errors that `Deserialize` impls raise, also those that never reach the caller.

use std::cell::{Cell, RefCell};

struct Counter {
    message: String,
    count: usize,
}

thread_local! {
    /// serde makes an error by a function that is given nothing but the message.
    static COUNTER: RefCell<Option<Counter>> = const { RefCell::new(None) };
    static REFUSED_SEALS: Cell<usize> = const { Cell::new(0) };
}

/// Puts the enclosing call's counter back, also after a panic.
struct Outer(Option<Counter>);

impl Drop for Outer {
    fn drop(&mut self) {
        COUNTER.set(self.0.take());
    }
}

/// Runs `load`, and counts how often a `Deserialize` impl raises a custom error with this `message` meanwhile.
///
/// The count includes the errors that an untagged enum or an adapter swallows. serde shows an entity system's
/// handle as a plain number, so a load with a number that no handle has is the only way to find out what reads it.
///
/// ```
/// #[derive(serde::Deserialize)]
/// #[serde(try_from = "u8")]
/// struct Handle;
///
/// impl TryFrom<u8> for Handle {
///     type Error = &'static str;
///
///     fn try_from(bits: u8) -> Result<Self, Self::Error> {
///         if bits == 0 { Err("no handle") } else { Ok(Self) }
///     }
/// }
///
/// #[derive(serde::Deserialize)]
/// #[serde(untagged)]
/// enum Owner { Local(Handle), Remote(u8) }
///
/// let bytes = scylla_ser::to_vec_tagged(&0u8)?;
/// let load = || scylla_ser::from_slice_tagged::<Owner>(&bytes);
/// let (owner, count) = scylla_ser::erased::count_errors("no handle", load);
/// assert!(matches!((owner?, count), (Owner::Remote(0), 1)));
/// # Ok::<(), scylla_ser::Error>(())
/// ```
pub fn count_errors<R>(message: &str, load: impl FnOnce() -> R) -> (R, usize) {
    let _outer = Outer(COUNTER.replace(Some(Counter { message: message.to_owned(), count: 0 })));
    let loaded = load();
    (loaded, COUNTER.take().map_or(0, |counter| counter.count))
}

/// Tells the counter, if there is one, of an error that has been raised.
pub(crate) fn note(message: &str) {
    // A destructor may load something after this thread's counter is gone.
    _ = COUNTER.try_with(|counter| {
        if let Some(counter) = counter.borrow_mut().as_mut().filter(|counter| counter.message == message) {
            counter.count += 1;
        }
    });
}

/// Called when a type has refused the seal on a pointer's marker.
pub(crate) fn note_refused_seal() {
    REFUSED_SEALS.set(REFUSED_SEALS.get().wrapping_add(1));
}

/// How often that has happened on this thread.
pub(crate) fn refused_seals() -> usize {
    REFUSED_SEALS.get()
}
