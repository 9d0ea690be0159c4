//! Whether stored data is a marked type's own, by its markers and keys.

use super::info::{Form, TypeInfo, marked_types};
use super::run::Stored;
use crate::envelope::{Header, Marker};
use crate::error::{Error, ErrorKind};
use crate::value::Object;
use crate::{registry, session};

/// Whose markers a header holds.
pub(super) enum Owner {
    /// This type's, or there are none.
    This(Stored),
    /// Those of what a wrapper holds: it was stored before it was marked.
    Inner,
    Reference,
}

impl TypeInfo {
    pub(super) fn owner(&self, header: &Header, reshapes: bool) -> Result<Owner, Error> {
        let name = header.type_name.as_deref();
        let named = name.is_some_and(|name| self.answers_to(name));
        let (inner, may_be_pointer) = match self.declared.form {
            Form::Wrapper(inner) if !named => inner(),
            _ => (None, false),
        };
        // Any other `$ref` may be the user's, in data from before the type was marked.
        let has_own =
            !matches!(self.declared.form, Form::Struct(Some(keys)) if !keys.contains(&Marker::Ref.name()));
        if header.reference.as_ref().is_some_and(|id| id.is_numeric() || !has_own) {
            return Ok(if may_be_pointer { Owner::Inner } else { Owner::Reference });
        }
        let ours = named
            || match self.declared.form {
                Form::Struct(_) => true,
                _ if inner.zip(name).is_some_and(|(inner, name)| inner.answers_to(name)) => false,
                _ if header.wrapped => header.is_typed() || header.id.is_none() || !may_be_pointer,
                // It may have been a struct once.
                _ => header.version.is_some() && reshapes,
            };
        if !ours {
            return Ok(Owner::Inner);
        }
        if let Some(name) = name.filter(|_| !named) {
            self.refuse_other_alias(name)?;
        }
        header.check(&[Marker::Version, Marker::Value])?;
        Ok(Owner::This(Stored::new(header.version.unwrap_or(1), named)))
    }

    /// Whether the `$version` may be that of a flattened field, stored before this type was marked.
    /// Such a field stores no `$type`.
    pub(super) fn may_lend_version(&self, header: &Header) -> bool {
        let mut shown = self.declared.flattened.split(|c: char| !c.is_alphanumeric() && c != '_');
        !self.declared.flattened.is_empty()
            && (header.version.is_some() && header.type_name.is_none() && session::options().type_info)
            && shown.any(|word| marked_types().iter().any(|other| other.rust_name() == word))
    }

    pub(super) fn was_renamed_from(&self, name: &str) -> bool {
        session::extensions()
            .is_some_and(|extensions| extensions.aliases_of(name).any(|new| self.answers_to(new)))
    }

    /// How many of these entries are fields of this type, and how many are not.
    pub(super) fn count_keys(&self, entries: &Object) -> Option<(usize, usize)> {
        let Form::Struct(Some(keys)) = self.declared.form else { return None };
        let stored = || entries.keys().filter(|key| key.marker().is_none());
        let known = stored().filter(|key| key.as_str().is_some_and(|key| keys.contains(&key))).count();
        Some((known, stored().count() - known))
    }

    pub(super) fn refuse_other_alias(&self, name: &str) -> Result<(), Error> {
        self.refuse_as(name, registry::get().aliases.get(name).copied())
    }

    pub(super) fn refuse_as(&self, name: &str, other: Option<&TypeInfo>) -> Result<(), Error> {
        match other {
            Some(other) if !self.was_renamed_from(name) => Err(Error::new(
                ErrorKind::UnknownType,
                format_args!(
                    "expected {}, but the data is `{name}`, the stored name of {}; if the type was renamed, list the \
                     name in its `old_names` or use Settings::alias",
                    self.name(),
                    other.rust_name(),
                ),
            )),
            _ => Ok(()),
        }
    }
}
