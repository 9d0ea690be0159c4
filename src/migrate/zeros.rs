//! Reading an old type out of JSON from which `skip_defaults` left fields out.

use super::edit::Draft;
use crate::error::{Error, Result};
use crate::read::{OldType, Read, Reader};
use crate::value::{Object, Value};

/// Runs `read` on a draft. An old type may be plain, and so not know that `skip_defaults` left its zero
/// fields out of JSON. They are found by trial, and remembered, or nested values would take exponential time.
pub(super) fn restoring_zeros<'de>(
    old: OldType,
    draft: &mut Draft,
    reader: &Reader<'_, 'de>,
    read: Read<'_, 'de>,
) -> Result<()> {
    if !reader.session().options.omits_zeros() {
        return draft.read(reader, read);
    }
    let known = &reader.load.rare().zeros;
    for (_, field, zero) in known.borrow().iter().filter(|(owner, ..)| *owner == old) {
        if draft.value.as_object().is_some_and(|object| !object.contains_key(field)) {
            draft.value.insert(field, zero.clone());
        }
    }
    let mut guess: Option<(&'static str, usize, Error)> = None;
    loop {
        let journal = reader.load.journal_len();
        let outcome = draft.read(reader, read);
        let retry = guess.take_if(|(field, ..)| outcome.as_ref().is_err_and(|error| error.path() == *field));
        if let Some((field, ..)) = guess
            && !known.borrow().iter().any(|known| (known.0, known.1) == (old, field))
        {
            known.borrow_mut().push((old, field, draft.value[field].clone()));
        }
        let Err(error) = outcome else { return Ok(()) };
        reader.load.forget_since(journal);
        let (field, attempt, missing) = match (error.missing_root_field(), retry) {
            (_, Some((field, attempt, missing))) => (field, attempt + 1, missing),
            (Some(field), _) if draft.value.is_object() && draft.value.get(field).is_none() => {
                (field, 0, error)
            }
            _ => return Err(error),
        };
        let zeros = [0u8.into(), false.into(), "".into(), Value::Array(Vec::new()), Object::new().into()];
        let Some::<Value>(zero) = zeros.into_iter().nth(attempt) else { return Err(missing) };
        draft.value.insert(field, zero);
        guess = Some((field, attempt, missing));
    }
}
