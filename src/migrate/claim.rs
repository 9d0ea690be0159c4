//! Whose a value's markers are. That is read from the names in them, and from the place of the value.

use std::any::TypeId;
use std::cell::Cell;

use super::info::{Form, find_type, marked_types};
use super::{AddedSteps, StepKind, TypeInfo};
use crate::codec::{Body, Tagging, Variants};
use crate::error::{Error, ErrorKind, Result};
use crate::markers::{Id, Marker};
use crate::read::{Branch, Envelope, Markers, Origin, Reader, Sharing};
use crate::registry;
use crate::session::Session;

const PLAIN_HOLDER: &str =
    "otherwise mark the type around it that has `flatten`, `untagged` or `tag` with #[serializable]";

/// A marked type, as it lays claim to stored data.
#[derive(Clone, Copy)]
pub(super) struct Subject {
    pub info: &'static TypeInfo,
    pub body: &'static Body,
    pub type_id: TypeId,
    /// With its parameters, which may be marked types that it holds.
    pub type_name: &'static str,
}

/// What the markers said about a value.
#[derive(Clone, Copy)]
pub(super) struct Stored {
    pub version: u64,
    /// They name this type, so no other variant of an untagged enum is meant.
    pub is_named: bool,
    pub has_markers: bool,
}

impl Stored {
    pub const BARE: Self = Self { version: 1, is_named: false, has_markers: false };
}

/// What to do about the outermost markers.
pub(super) enum Claim {
    /// They are this type's.
    Own(Stored),
    /// There are none, or they belong to something that this type holds.
    Leave,
    Follow(Id),
    EnterPointee,
    /// They are those of a wrapper that has been removed since.
    Unwrap,
}

/// The markers of any kind of envelope, in one form.
fn markers_of(envelope: &Envelope, reader: &Reader<'_, '_>) -> (Markers, bool) {
    let none = Markers::default();
    match envelope {
        Envelope::None => (none, false),
        Envelope::Id(id) => (Markers { id: Some(Id::Number(*id)), ..none }, false),
        Envelope::Ref(id) => (Markers { reference: Some(Id::Number(*id)), ..none }, false),
        Envelope::Stamp(stamp, wraps) => {
            let type_name = stamp.name.map(|name| reader.input.text_at(name).into());
            (Markers { type_name, version: stamp.version, ..none }, *wraps)
        }
        Envelope::Named(markers) => {
            let values = markers.values.filter(|_| reader.session().options.dotnet);
            (markers.clone(), markers.value.or(values).is_some())
        }
    }
}

/// The keys of the object that `reader` stands at, without its markers.
fn keys_of<'a>(reader: &Reader<'a, '_>) -> Result<Vec<&'a str>> {
    let mut reader = reader.clone();
    let mut object = reader.branch();
    object.list()?;
    let Some(view) = object.view() else { return Ok(Vec::new()) };
    let entries = view.left().map(Cell::get).filter(|entry| entry.reserved.is_none());
    Ok(entries.filter_map(|entry| object.name_of(&entry)).collect())
}

fn has_fields(info: &TypeInfo, keys: &[&str]) -> bool {
    keys.iter().all(|key| info.field(key).is_some())
}

impl Subject {
    pub fn added_steps(self, session: &Session) -> Option<&AddedSteps> {
        session.extensions.as_ref()?.get(self.type_id)
    }

    /// Whether a step may make the type out of data with other keys, or of another kind.
    pub fn reshapes(self, session: Option<&Session>) -> bool {
        self.info.steps().iter().any(|step| step.kind != StepKind::With)
            || session.is_some_and(|session| self.added_steps(session).is_some())
    }

    pub fn answers_to(self, name: &str, session: &Session) -> bool {
        self.info.answers_to(name) || session.meanings_of(name).any(|meant| self.info.answers_to(meant))
    }

    /// Whether the type with this stored name is flattened into this one, or wrapped by it.
    fn holds(self, name: &str) -> bool {
        let parameters = self.type_name.split_once('<').map_or("", |(_, parameters)| parameters);
        let is_parameter = |held: &TypeInfo| {
            parameters.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == held.rust_name())
        };
        let may_hold = matches!(self.info.declared.form, Form::Struct(None) | Form::Wrapper);
        self.info.holds(name, 8)
            || (may_hold && !parameters.is_empty() && find_type(name).is_some_and(is_parameter))
    }

    pub fn has_parameters(self) -> bool {
        self.type_name.contains('<')
    }

    fn has_key(self, marker: Marker) -> bool {
        match self.info.declared.form {
            Form::Struct(Some(keys)) => keys[2..].contains(&marker.name()),
            Form::Struct(None) => true,
            Form::Wrapped | Form::Wrapper => false,
        }
    }

    pub fn claim(self, branch: &Branch<'_, '_, '_, '_>, envelope: &Envelope) -> Result<Claim> {
        let (markers, is_wrapped) = markers_of(envelope, branch);
        let (session, sharing) = (branch.session(), branch.view().map_or(Sharing::Own, |view| view.sharing));
        if let Some(name) = &markers.flattened {
            let holds_others = !matches!(self.info.declared.form, Form::Struct(Some(_))) && !is_wrapped;
            let is_lent =
                sharing == Sharing::Own || self.holds(name) || (holds_others && find_type(name).is_some());
            if is_lent && !self.answers_to(name, session) {
                return Ok(Claim::Leave);
            }
            let version = markers.version.unwrap_or(1);
            let may_be_guests = sharing == Sharing::Tag
                && branch.document().origin == Origin::Buffered
                && branch.view().is_some_and(|view| !view.is_entered);
            if may_be_guests && self.skips_steps(version) && !self.answers_to(name, session) {
                self.refuse_guests_version(name, version, branch)?;
            }
            return self.own(&markers, Some(name), branch);
        }
        if sharing == Sharing::Flatten && markers.version.is_none() {
            return Ok(Claim::Leave);
        }
        if let Some(claim) = self.claim_pointer(&markers, branch, envelope)? {
            return Ok(claim);
        }

        let name = markers.type_name.as_deref();
        if name.is_some_and(|name| self.answers_to(name, session)) {
            return self.own(&markers, name, branch);
        }
        if name.is_some_and(|name| self.holds(name)) {
            return Ok(Claim::Leave);
        }
        if is_wrapped && self.is_inside(branch, envelope, &markers)? {
            return Ok(Claim::Unwrap);
        }
        let is_own = match (self.info.declared.form, envelope) {
            (Form::Struct(_), Envelope::Named(_)) if !markers.is_typed() && markers.malformed.is_none() => {
                // Without a type's markers beside them, these keys may be the user's.
                let has_markers = branch
                    .view()
                    .is_some_and(|view| view.left().any(|entry| entry.get().as_marker(view.types).is_some()));
                !has_markers || (is_wrapped && !self.has_key(Marker::Value))
            }
            (Form::Struct(_), Envelope::Named(_) | Envelope::Stamp(..)) => true,
            // It may have been a struct once.
            _ => is_wrapped || (markers.version.is_some() && self.reshapes(Some(session))),
        };
        if !is_own {
            return Ok(Claim::Leave);
        }
        let claim = self.own(&markers, name, branch)?;
        let is_root =
            branch.depth.level() == 0 && branch.depth.enclosing() == 0 && branch.document().number == 0;
        if let (Some(name), Claim::Own(Stored { version, .. })) = (name, &claim)
            && (is_root || self.skips_steps(*version))
        {
            self.refuse_others_data(name, *version, branch)?;
        }
        Ok(claim)
    }

    /// Whether data of this version would not go through all the steps.
    fn skips_steps(self, version: u64) -> bool {
        self.info.steps().iter().any(|step| u64::from(step.from) < version)
    }

    /// Refuses data that has the name and the fields of another type, and none of this one's. Any other name may
    /// be one that this type had before.
    #[cold]
    fn refuse_others_data(self, name: &str, version: u64, reader: &Reader<'_, '_>) -> Result<()> {
        let Body::Struct(fields) = self.body else { return Ok(()) };
        let is_reshaped = version < self.info.version().into() && self.reshapes(Some(reader.session()));
        if is_reshaped || fields.flattens || fields.keys.is_empty() || !self.info.has_fields() {
            return Ok(());
        }
        let keys = keys_of(reader)?;
        if keys.is_empty() || keys.iter().any(|key| fields.keys.contains(key)) {
            return Ok(());
        }
        match marked_types().iter().find(|other| other.answers_to(name) && has_fields(other, &keys)) {
            Some(other) => Err(self.other_type(name, other)),
            None => Ok(()),
        }
    }

    /// serde's buffer does not say whether an object with an `$of` is that of an internal tag, or of a plain struct
    /// that had a flattened field. In the second case the version is the field's, and the object has other keys too.
    #[cold]
    fn refuse_guests_version(self, name: &str, version: u64, reader: &Reader<'_, '_>) -> Result<()> {
        let keys = keys_of(reader)?;
        let mut named = marked_types().iter().filter(|other| other.answers_to(name));
        if named.clone().any(|other| has_fields(other, &keys)) {
            return Ok(());
        }
        let is_guest = |other: &&&TypeInfo| {
            other.has_fields()
                && u64::from(other.version()) >= version
                && other.fields().iter().any(|field| keys.contains(&field.name))
        };
        match named.find(is_guest) {
            Some(guest) => Err(reader.session().fatal(self.other_type(name, guest).with_hint(PLAIN_HOLDER))),
            None => Ok(()),
        }
    }

    /// A pointer's markers are passed, unless they may be those of a pointer that this type wraps.
    fn claim_pointer(
        self,
        markers: &Markers,
        branch: &Branch<'_, '_, '_, '_>,
        envelope: &Envelope,
    ) -> Result<Option<Claim>> {
        let is_wrapper = matches!(self.info.declared.form, Form::Wrapper);
        if let Some(id) =
            markers.reference.as_ref().filter(|id| id.is_numeric() || !self.has_key(Marker::Ref))
        {
            let is_own = !is_wrapper || self.is_defined_by(id, branch)?;
            return Ok(Some(if is_own { Claim::Follow(id.clone()) } else { Claim::Leave }));
        }
        if !markers.id.as_ref().is_some_and(Id::is_numeric)
            || (branch.document().has_bare_keys && !markers.is_typed())
        {
            return Ok(None);
        }
        // Passing the markers of a view takes them, so there it goes by those beside the id.
        let is_own = match envelope {
            _ if !is_wrapper => true,
            Envelope::Named(_) => self.is_wrapped_own(markers, markers.value.is_some(), branch.session()),
            _ => self.is_pointee(&mut (**branch).clone().branch())?,
        };
        Ok(Some(if is_own { Claim::EnterPointee } else { Claim::Leave }))
    }

    /// Whether `id` names a value of this wrapper. Finding out takes a look at all the keys of the
    /// definition, and any number of references may lead there.
    fn is_defined_by(self, id: &Id, reader: &Reader<'_, '_>) -> Result<bool> {
        let (known, key) = (&reader.load.rare().wrapper_pointees, (self.type_id, id.clone()));
        if let Some(&is_own) = known.borrow().get(&key) {
            return Ok(is_own);
        }
        let is_own = match reader.find_definition(id)? {
            Some((mut definition, _)) => self.is_pointee(&mut definition.branch())?,
            None => false,
        };
        known.borrow_mut().insert(key, is_own);
        Ok(is_own)
    }

    fn is_wrapped_own(self, markers: &Markers, is_wrapped: bool, session: &Session) -> bool {
        match markers.type_name.as_deref() {
            Some(name) if self.answers_to(name, session) => true,
            name => is_wrapped && markers.is_typed() && !name.is_some_and(|name| self.holds(name)),
        }
    }

    /// Whether the definition that `branch` stands at is of this wrapper, and not of what it holds.
    fn is_pointee(self, branch: &mut Branch<'_, '_, '_, '_>) -> Result<bool> {
        let mut envelope = branch.envelope(false)?;
        if let Envelope::Id(_) = envelope {
            branch.enter_pointee(&envelope)?;
            envelope = branch.envelope(false)?;
        }
        let (markers, is_wrapped) = markers_of(&envelope, branch);
        Ok(self.is_wrapped_own(&markers, is_wrapped, branch.session()))
    }

    /// Whether the markers under the `$value` of these `outer` ones are this type's.
    fn is_inside(
        self,
        branch: &Branch<'_, '_, '_, '_>,
        envelope: &Envelope,
        outer: &Markers,
    ) -> Result<bool> {
        let mut reader = match outer.value {
            Some(offset) => branch.at(offset),
            None if matches!(envelope, Envelope::Stamp(..)) => {
                let mut reader = (**branch).clone();
                reader.input.token()?;
                reader
            }
            None => return Ok(false),
        };
        let mut inner = reader.branch();
        let envelope = inner.envelope(false)?;
        let ((markers, is_wrapped), session) = (markers_of(&envelope, &inner), branch.session());
        let is_wrapper = matches!(self.info.declared.form, Form::Wrapper);
        let has_internal_tag =
            matches!(self.body, Body::Enum(Variants { tagging: Tagging::Internal(_), .. }));
        Ok(match (&markers.type_name, envelope) {
            (Some(name), _) if self.answers_to(name, session) => true,
            (_, Envelope::None) => false,
            // Today's data has them there, or data from when the type wrapped another.
            _ if has_internal_tag || markers.flattened.is_some() => false,
            (Some(name), _) if self.holds(name) => false,
            // Today's form could not hold markers there, and no step makes it out of another.
            _ if is_wrapper || self.reshapes(Some(session)) && outer.is_typed() => false,
            (_, Envelope::Stamp(..) | Envelope::Id(_) | Envelope::Ref(_)) => true,
            _ => markers.is_typed() || is_wrapped || markers.reference.is_some(),
        })
    }

    /// Takes markers that do not lend themselves to another type for this one's, unless they name another.
    fn own(self, markers: &Markers, name: Option<&str>, reader: &Reader<'_, '_>) -> Result<Claim> {
        let is_named = name.is_some_and(|name| self.answers_to(name, reader.session()));
        if let Some(name) = name.filter(|_| !is_named) {
            if reader.is_on_trial() {
                reader.session().meanings_of(name).try_for_each(|meant| self.refuse_other(meant, true))?;
            } else {
                self.refuse_other(name, false)?;
            }
        }
        markers.check(&[Marker::Version, Marker::Value])?;
        let has_markers = name.is_some() || markers.version.is_some();
        Ok(Claim::Own(Stored { version: markers.version.unwrap_or(1), is_named, has_markers }))
    }

    /// Refuses another type's explicit alias or, where the data may well be another type's, any name of one.
    pub fn refuse_other(self, name: &str, is_on_trial: bool) -> Result<()> {
        let other = if is_on_trial { find_type(name) } else { registry::get().aliases.get(name).copied() };
        other.map_or(Ok(()), |other| Err(self.other_type(name, other)))
    }

    fn other_type(self, name: &str, other: &TypeInfo) -> Error {
        Error::new(
            ErrorKind::UnknownType,
            format_args!(
                "expected {}, but the data is `{name}`, the stored name of {}; if the type was renamed, list the \
                 name in its `old_names` or use Settings::alias",
                self.info.name(),
                other.rust_name(),
            ),
        )
    }
}
