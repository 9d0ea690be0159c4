//! Finding out whether a stored option holds a value.

use std::cell::OnceCell;

use super::{Branch, Envelope, Reader, Sharing};
use crate::binary::tag;
use crate::error::{Error, Result};
use crate::markers::spells_option;

/// What an option has been found to be.
pub(crate) enum Optional<'r, 'a, 'h, 'de> {
    None,
    Some(Branch<'r, 'a, 'h, 'de>),
}

impl<'a, 'de> Reader<'a, 'de> {
    /// Whether the next value is plainly the content of a `Some`.
    #[inline]
    pub(crate) fn is_at_plain_some(&self) -> bool {
        let may_be_spelled_out = match *self.input.rest {
            [tag::START_OBJECT, tag::PROPERTY_NAME, _, first, ..] => first == b'$',
            // The markers of a type never stand beside a `$some`.
            [tag::SIZED_ENVELOPE, _, _, _, _, _, 5, b'$', b't', b'y', b'p', b'e', ..] => false,
            [tag, ..] => matches!(tag, tag::SOME | tag::SIZED_ENVELOPE),
            [] => true,
        };
        !may_be_spelled_out && !self.is_at_key() && !self.load.is_cutting()
    }

    /// Reads the start of an option, however it is stored.
    pub(crate) fn optional<'h>(
        &mut self,
        key: &'h OnceCell<std::rc::Rc<super::Document>>,
    ) -> Result<Optional<'_, 'a, 'h, 'de>>
    where
        'a: 'h,
    {
        if self.is_missing() || self.is_blank() || self.cuts()? {
            return Ok(Optional::None);
        }
        let mut branch = self.branch();
        if branch.view().is_some_and(|view| view.sharing == Sharing::Flatten) {
            // It is `Some` if its value loads. See `Reader::try_flattened`.
            branch.load.rare().met_flattened_option.set(true);
            branch.put_on_trial();
            return branch.depth.enter_option().map(|()| Optional::Some(branch));
        }
        branch.unquote(key, spells_option)?;
        branch.depth.enter_option()?;
        if branch.input.eat(tag::NULL) {
            return Ok(Optional::None);
        }
        if !branch.input.eat(tag::SOME)
            && let Envelope::Named(markers) = branch.envelope(false)?
            && let Some(inner) = markers.some.filter(|_| !branch.document.has_bare_keys)
        {
            branch.go_under(inner)?;
        }
        Ok(Optional::Some(branch))
    }

    /// Runs `read` for a flattened field. Returns false if that is an option whose value did not load.
    pub(crate) fn try_flattened(&self, read: super::Read<'_, 'de>) -> Result<bool> {
        let Some(view) = self.view() else { return Ok(false) };
        let (met_option, journal) = (&self.load.rare().met_flattened_option, self.load.journal_len());
        let mut reader = Self { trial_at: super::NOWHERE, ..self.clone() };
        let outer = met_option.replace(false);
        let outcome = view.attempt(|| read(&mut reader));
        let is_option = met_option.replace(outer);
        match outcome {
            Err(error) if is_option && !self.is_final(&error) => self.load.forget_since(journal),
            outcome => return outcome.map(|()| true),
        }
        Ok(false)
    }

    /// Whether an error means more than that the data is not of the type that was tried.
    pub(crate) fn is_final(&self, error: &Error) -> bool {
        self.session().has_failed()
            || matches!(error.kind(), crate::ErrorKind::Limit | crate::ErrorKind::Syntax)
    }
}
