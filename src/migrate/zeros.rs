//! Reading an old type out of JSON from which `skip_defaults` left fields out.

use crate::error::{Error, Result};
use crate::session;
use crate::value::{Object, Value};

/// Names the type that a `convert` step reads: by the marked type and its step's index or, for a step
/// added on the settings, by the old type itself and `usize::MAX`.
pub(crate) type OldType = (&'static str, usize);

/// An old type may be plain, and so not know that `skip_defaults` left its zero fields out of JSON.
/// They are found by trial, and remembered, or nested values would take exponential time.
pub(crate) fn restoring_zeros<R>(
    old: OldType,
    document: Value,
    read: impl Fn(Value) -> Result<R>,
) -> Result<R> {
    if !session::options().omits_zeros() {
        return read(document);
    }
    let mut value = None;
    try_zeros(old, document, &mut |document| read(document).map(|read| value = Some(read)))?;
    value.ok_or_else(|| Error::data("the old type was not read"))
}

fn try_zeros(old: OldType, mut document: Value, read: &mut dyn FnMut(Value) -> Result<()>) -> Result<()> {
    session::state(|state| {
        for (_, field, zero) in state.zeros.iter().filter(|(owner, ..)| *owner == old) {
            if document.as_object().is_some_and(|object| !object.contains_key(field)) {
                document.insert(field, zero.clone());
            }
        }
    });
    let mut guess: Option<(&'static str, usize, Error)> = None;
    loop {
        let read = read(document.clone());
        let retry = guess.take_if(|(field, ..)| read.as_ref().is_err_and(|error| error.path() == *field));
        if let Some((field, ..)) = guess {
            session::state(|state| {
                if !state.zeros.iter().any(|known| (known.0, known.1) == (old, field)) {
                    state.zeros.push((old, field, document[field].clone()));
                }
            });
        }
        let Err(error) = read else { return Ok(()) };
        let (field, attempt, missing) = match (error.missing_root_field(), retry) {
            (_, Some((field, attempt, missing))) => (field, attempt + 1, missing),
            (Some(field), _) if document.get(field).is_none() => (field, 0, error),
            _ => return Err(error),
        };
        let zeros = [0u8.into(), false.into(), "".into(), Value::Array(Vec::new()), Object::new().into()];
        let Some::<Value>(zero) = zeros.into_iter().nth(attempt) else { return Err(missing) };
        document.insert(field, zero);
        guess = Some((field, attempt, missing));
    }
}
