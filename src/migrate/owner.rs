//! Whether stored data is a marked type's own, by its markers and keys.

use std::any::TypeId;

use super::info::{Form, StepKind, TypeInfo, find_type};
use super::run::{Missing, Stored};
use crate::envelope::{Attempt, Header, Marker, Want, protocol};
use crate::error::{Error, ErrorKind};
use crate::value::Object;
use crate::{registry, session};

const WRAPPER_KEYS: [&str; 3] = [Marker::Of.name(), Marker::Version.name(), Marker::Value.name()];

/// Whose markers a header holds.
pub(super) enum Owner {
    /// This type's, or there are none.
    This(Stored),
    /// Those of what a wrapper holds, or of a flattened field: it was stored before it was marked.
    Inner,
    Reference,
}

/// A marked type, as it lays claim to stored data. None of this is generic, which keeps it out of
/// users' builds.
#[derive(Clone, Copy)]
pub(super) struct Claimant {
    pub info: &'static TypeInfo,
    pub type_id: TypeId,
}

impl Claimant {
    /// Whether a step may make the type out of data of any shape.
    fn reshapes(self) -> bool {
        self.info.steps().iter().any(|step| step.kind != StepKind::With)
            || session::extensions().is_some_and(|extensions| extensions.steps.contains_key(&self.type_id))
    }

    /// How much to know of a header. Where markers are out of order, more may cost an index, so only
    /// a type that is likely to meet an `$of` looks for one.
    pub fn want(self) -> Want {
        let likely = matches!(self.info.declared.form, Form::Struct(None)) || self.reshapes();
        if likely { Want::Owner } else { Want::Version }
    }

    /// Whether the `$version` is that of a type inside this one. If this one may share its object too,
    /// the name is more likely its own earlier one, and is treated as a `$type` would be.
    fn is_lent(self, header: &Header) -> Result<bool, Error> {
        let info = self.info;
        let is_foreign = |name: &&str| !info.answers_to(name) && !info.was_renamed_from(name);
        let Some(name) = header.flattened.as_deref().filter(is_foreign) else { return Ok(false) };
        let holds_others = match info.declared.form {
            Form::Struct(keys) => keys.is_none(),
            Form::Wrapped | Form::Wrapper(_) => !header.wrapped,
        };
        if !header.shared || (holds_others && find_type(name).is_some()) {
            return Ok(true);
        }
        info.refuse_other_alias(name).map(|()| false)
    }

    pub fn owner(self, header: &Header) -> Result<Owner, Error> {
        if self.is_lent(header)? {
            return Ok(Owner::Inner);
        }
        self.info.owner(header, || self.reshapes())
    }

    /// See [`Stream::stored_struct`](crate::envelope::Stream::stored_struct).
    pub fn stored_struct(self, flattened: bool) -> Option<(&'static str, &'static [&'static str])> {
        // serde lets a flattened field either take the keys that it names, or see all and take none.
        // Old data may have any keys, so take only if the format has shown the data to be current.
        let current = flattened && protocol::take_flattened_version() == Some(self.info.version().into());
        let keys = match self.info.declared.form {
            Form::Struct(keys) if current || !self.reshapes() => keys.or((!flattened).then_some(&[])),
            Form::Struct(_) => None,
            Form::Wrapped | Form::Wrapper(_) => current.then_some(&WRAPPER_KEYS[..]),
        };
        keys.map(|keys| (self.info.declared.serde_name, keys))
    }

    /// Refuses another type's data. For data that may be another's, says how far it may be made to fit.
    pub fn attempt(
        self,
        attempt: Attempt,
        header: &Header,
        entries: Option<&Object>,
    ) -> Result<Missing, Error> {
        let (info, name, flattened) = (self.info, header.type_name.as_deref(), attempt == Attempt::Flattened);
        if name.is_some_and(|name| info.answers_to(name) || info.was_renamed_from(name)) {
            return Ok(Missing::Mended);
        }
        if let (Some(name), Ok(Owner::This(_))) = (name, self.owner(header)) {
            info.refuse_as(name, find_type(name).filter(|_| !flattened))?;
        }
        // An `edit` or `convert` step may read any keys at all.
        let route =
            u32::try_from(header.version.unwrap_or(1)).ok().and_then(|version| info.routes().from(version));
        let reshaped = self.reshapes()
            && route.is_none_or(|steps| steps.iter().any(|step| step.info.kind != StepKind::With));
        Ok(match entries.map(|entries| info.count_keys(entries)) {
            _ if reshaped || (flattened && header.is_typed()) => Missing::Mended,
            Some(None) => Missing::Mended,
            Some(Some((_, 1..))) if !flattened => Missing::Refused,
            Some(Some((1.., _))) => Missing::Mended,
            _ if header.is_typed() || !session::options().version_info => Missing::MayBeZero,
            _ => Missing::Refused,
        })
    }

    /// Whether the payload can be read as it comes, given these leading markers.
    pub fn can_stream(self, header: &Header, attempt: Option<Attempt>) -> bool {
        let info = self.info;
        let settled = header.version.is_some() || (info.version() == 1 && !header.wrapped);
        // Whether unnamed data that may lack fields is this type's shows only in all its keys.
        let lacking =
            header.version.unwrap_or(1) != u64::from(info.version()) || session::options().omits_zeros();
        let doubtful =
            attempt == Some(Attempt::Untagged) && lacking && header.type_name.as_deref() != Some(info.name());
        settled
            && !doubtful
            && header.wrapped != info.has_fields()
            && matches!(self.is_lent(header), Ok(false))
            && matches!(info.owner(header, || false), Ok(Owner::This(_)))
    }
}

impl TypeInfo {
    pub(super) fn has_fields(&self) -> bool {
        matches!(self.declared.form, Form::Struct(_))
    }

    /// What a header says, given that it is this type's. Refuses another type's alias.
    pub(super) fn stored(&self, header: &Header) -> Result<Stored, Error> {
        let name = header.type_name.as_deref();
        let named = name.is_some_and(|name| self.answers_to(name));
        if let Some(name) = name.filter(|_| !named) {
            self.refuse_other_alias(name)?;
        }
        Ok(Stored::new(header.version.unwrap_or(1), named))
    }

    fn owner(&self, header: &Header, reshapes: impl Fn() -> bool) -> Result<Owner, Error> {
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
                _ => header.version.is_some() && reshapes(),
            };
        if !ours {
            return Ok(Owner::Inner);
        }
        let stored = self.stored(header)?;
        header.check(&[Marker::Version, Marker::Value]).map(|()| Owner::This(stored))
    }

    fn was_renamed_from(&self, name: &str) -> bool {
        session::extensions()
            .is_some_and(|extensions| extensions.aliases_of(name).any(|new| self.answers_to(new)))
    }

    /// How many of these entries are fields of this type, and how many are not.
    fn count_keys(&self, entries: &Object) -> Option<(usize, usize)> {
        let Form::Struct(Some(keys)) = self.declared.form else { return None };
        let stored = || entries.keys().filter(|key| key.marker().is_none());
        let known = stored().filter(|key| key.as_str().is_some_and(|key| keys.contains(&key))).count();
        Some((known, stored().count() - known))
    }

    fn refuse_other_alias(&self, name: &str) -> Result<(), Error> {
        self.refuse_as(name, registry::get().aliases.get(name).copied())
    }

    fn refuse_as(&self, name: &str, other: Option<&TypeInfo>) -> Result<(), Error> {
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
