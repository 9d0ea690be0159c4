//! Reading a marked type from any deserializer but the reader: another format, serde's buffer, or an adapter.
//!
//! Where the markers lead, the fields are read as they come, and keep their type hints. Anything else is
//! buffered, and read by the reader.

use std::fmt;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::claim::{Stored, Subject};
use super::info::Form;
use super::marked::Target;
use super::run::{Migration, Source};
use super::{StepKind, load, unreachable_version};
use crate::codec::{Body, Live, Terms};
use crate::custom;
use crate::error::{Error, Result};
use crate::filler::is_filler;
use crate::identify::{Caller, is_key, is_ron, may_be_ours};
use crate::markers::{self, Marker};
use crate::read::{self, Buffer, Lender, Load, MARKER_FIELDS, Reader, Sharing};
use crate::session::raise_de;
use crate::value::Value;

const WRAPPER_KEYS: [&str; 3] = [markers::OF, markers::VERSION, markers::VALUE];

pub(super) fn read<'de, D: Deserializer<'de>>(
    deserializer: D,
    target: &mut dyn Target<'de>,
) -> Result<(), D::Error> {
    if super::names::is_inquiry::<D>() {
        return Err(super::names::answer(target.subject().info));
    }
    if is_filler::<D>() {
        let mut read =
            |load: &Load| load::read(&mut Reader::new(load, &load.main, Lender::default()).blank(), target);
        return read::within_load(None, true, &mut read).map_err(raise_de);
    }
    let (subject, caller, joined) = (target.subject(), Caller::of::<D>(), read::joined::<D>());
    let is_overridden = match &joined {
        Some(load) => custom::is_overridden(&load.session, subject.type_id),
        None => custom::is_registered(subject.type_id),
    };
    if read::is_reader::<D>() || is_key::<D>() || is_overridden {
        return read::with_reader(deserializer, |reader| load::read(reader, target));
    }
    read::refuse_stream::<D>()?;
    if caller != Caller::Format {
        return from_serde_buffer(deserializer, caller, joined.as_deref(), target);
    }
    let is_human_readable = read::is_human_readable(&deserializer);
    let reshapes = subject.reshapes(joined.as_ref().map(|load| &load.session));
    let is_struct =
        matches!(subject.info.declared.form, Form::Struct(Some(_))) && !reshapes && !is_ron::<D>();
    // Our reader is asked for any value, since only so does it show every kind of key.
    let as_struct = !is_human_readable
        || (is_struct && joined.is_none_or(|load| load.main.has_bare_keys) && !may_be_ours::<D::Error>());
    let visitor = Leading { target, may_join: may_be_ours::<D::Error>(), is_human_readable, as_struct };
    match as_struct {
        true if is_struct => {
            deserializer.deserialize_struct(subject.info.declared.serde_name, &MARKER_FIELDS, visitor)
        }
        true => deserializer.deserialize_struct("Versioned", &MARKER_FIELDS, visitor),
        false => deserializer.deserialize_any(visitor),
    }
}

/// Reads what serde's derive has buffered for a plain type with `flatten`, `untagged` or a tag.
fn from_serde_buffer<'de, D: Deserializer<'de>>(
    deserializer: D,
    caller: Caller,
    joined: Option<&Load>,
    target: &mut dyn Target<'de>,
) -> Result<(), D::Error> {
    let subject = target.subject();
    let mut buffer = Buffer::of::<D>(read::is_human_readable(&deserializer));
    // serde lets a flattened field either take the keys that it names, or see all and take none. Old data
    // may have any keys, so it takes only if the reader has shown the data to be current.
    let version = joined.filter(|_| caller == Caller::Flatten).and_then(|load| load.flattened_version.take());
    let is_current = version == Some(subject.info.version().into());
    let keys = match subject.info.declared.form {
        _ if caller != Caller::Flatten => None,
        Form::Struct(keys) => {
            keys.filter(|_| is_current || !subject.reshapes(joined.map(|load| &load.session)))
        }
        Form::Wrapped | Form::Wrapper => is_current.then_some(&WRAPPER_KEYS[..]),
    };
    match keys {
        Some(keys) => {
            deserializer.deserialize_struct(subject.info.declared.serde_name, keys, buffer.value())?
        }
        None => buffer.add(deserializer)?,
    }
    let mut read = |reader: &mut Reader<'_, 'de>| {
        if caller != Caller::Tag {
            reader.put_on_trial();
        }
        let mut branch = reader.branch();
        let has_of =
            matches!(branch.envelope(false)?, read::Envelope::Named(markers) if markers.flattened.is_some());
        if (caller == Caller::Flatten || (has_of && caller == Caller::Tag)) && branch.list()? {
            let sharing = if caller == Caller::Flatten { Sharing::Flatten } else { Sharing::Tag };
            branch.view_mut().into_iter().for_each(|view| view.sharing = sharing);
        }
        load::read(&mut branch, target)
    };
    buffer.read(false, &mut read).map_err(raise_de)
}

struct Leading<'t, 'de> {
    target: &'t mut dyn Target<'de>,
    may_join: bool,
    is_human_readable: bool,
    /// A struct was asked for, so a sequence is one stored by position.
    as_struct: bool,
}

impl<'de> Leading<'_, 'de> {
    fn buffer(&self) -> Buffer<'de> {
        Buffer::joining(self.may_join, self.is_human_readable)
    }

    fn read_buffer<E: de::Error>(self, buffer: Buffer<'de>) -> Result<(), E> {
        buffer.read(false, &mut |reader| load::read(reader, self.target)).map_err(raise_de)
    }

    /// Whether a payload with these leading markers can be read as it comes.
    fn streams(&self, name: Option<&str>, version: Option<u64>, is_wrapped: bool) -> bool {
        let (subject, load) = (self.target.subject(), Load::running().filter(|_| self.may_join));
        let info = subject.info;
        let version = match version {
            None if !is_wrapped && info.version() == 1 => 1,
            version => version.and_then(|version| u32::try_from(version).ok()).unwrap_or(0),
        };
        let only_mends = info
            .routes()
            .from(version)
            .is_some_and(|route| route.iter().all(|step| !step.info.kind.reshapes()));
        let has_added_steps = load.is_some_and(|load| subject.added_steps(&load.session).is_some());
        let has_plain_keys = matches!(subject.body, Body::Struct(_)) && !info.may_have_odd_keys();
        let is_own = name.map_or(!is_wrapped, |name| info.answers_to(name));
        is_own
            && only_mends
            && !has_added_steps
            && if info.has_fields() { !is_wrapped && has_plain_keys } else { is_wrapped }
    }

    fn payload(&mut self, stored: Stored, is_positional: bool) -> Payload<'_, 'de> {
        Payload {
            target: self.target,
            stored,
            is_positional,
            may_join: self.may_join,
            is_human_readable: self.is_human_readable,
        }
    }
}

macro_rules! buffered {
    ($($method:ident($($value:ident: $type:ty)?))*) => {$(
        fn $method<E: de::Error>(self $(, $value: $type)?) -> Result<(), E> {
            let mut buffer = self.buffer();
            buffer.value().$method::<E>($($value)?)?;
            self.read_buffer(buffer)
        }
    )*};
}

impl<'de> Visitor<'de> for Leading<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.target.subject().info.rust_name())
    }

    buffered! {
        visit_bool(value: bool) visit_i64(value: i64) visit_u64(value: u64) visit_i128(value: i128)
        visit_u128(value: u128) visit_f32(value: f32) visit_f64(value: f64) visit_unit() visit_none()
        visit_str(value: &str) visit_borrowed_str(value: &'de str)
        visit_bytes(value: &[u8]) visit_borrowed_bytes(value: &'de [u8])
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<(), D::Error> {
        let mut buffer = self.buffer();
        buffer.value().visit_some(inner)?;
        self.read_buffer(buffer)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<(), D::Error> {
        let mut buffer = self.buffer();
        buffer.add(inner)?;
        self.read_buffer(buffer)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut seq: A) -> Result<(), A::Error> {
        if !self.as_struct {
            let mut buffer = self.buffer();
            buffer.value().visit_seq(seq)?;
            return self.read_buffer(buffer);
        }
        let cut_short = || de::Error::custom("a #[serializable] type begins with its name and version");
        let Some(name) = seq.next_element::<String>()? else {
            // It was stored before the type was marked, and has no field.
            let mut buffer = self.buffer();
            buffer.encoder.value(&Value::Array(Vec::new()), &[]);
            return self.read_buffer(buffer);
        };
        let version: u32 = seq.next_element()?.ok_or_else(cut_short)?;
        let subject = self.target.subject();
        let stored =
            Stored { version: version.into(), is_named: subject.info.answers_to(&name), has_markers: true };
        if !stored.is_named {
            subject.refuse_other(&name, false).map_err(raise_de)?;
        }
        let is_framed = seq.size_hint().is_some_and(|len| len < MARKER_FIELDS.len() - 2);
        if is_framed && subject.info.has_fields() {
            return self.payload(stored, true).deserialize(SeqAccessDeserializer::new(seq));
        }
        seq.next_element_seed(self.payload(stored, true))?.ok_or_else(cut_short)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<(), A::Error> {
        let mut buffer = self.buffer();
        let start = buffer.encoder.open(true);
        let (mut name, mut version) = (None, None);
        let first = loop {
            let Some(key) = map.next_key::<crate::value::Key>()? else {
                buffer.encoder.close(start);
                return self.read_buffer(buffer);
            };
            let slot = match key.marker() {
                Some(Marker::Type) if name.is_none() => &mut name,
                Some(Marker::Version) if version.is_none() => &mut version,
                _ => break key,
            };
            buffer.add_key(start, &key);
            buffer.encoder.value(slot.insert(map.next_value::<Value>()?), &[]);
        };
        let (text, number) =
            (name.as_ref().and_then(Value::as_str), version.as_ref().and_then(Value::as_u64));
        let is_sound = text.is_some() == name.is_some() && number.is_some() == version.is_some();
        let is_wrapped = first.marker() == Some(Marker::Value);
        let first_field = first.as_str().filter(|key| !key.starts_with('$'));
        if !(is_sound && (is_wrapped || first_field.is_some()) && self.streams(text, number, is_wrapped)) {
            buffer.add_key(start, &first);
            map.next_value_seed(buffer.value())?;
            buffer.finish_object(start, map)?;
            return self.read_buffer(buffer);
        }
        let stored = Stored { version: number.unwrap_or(1), is_named: text.is_some(), has_markers: true };
        if is_wrapped {
            map.next_value_seed(self.payload(stored, false))?;
            while map.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {}
            return Ok(());
        }
        let guess = number.is_none().then(|| self.target.subject());
        let fields = Fields { first: first_field, map, guess, is_lent: false };
        self.payload(stored, false).deserialize(MapAccessDeserializer::new(fields))
    }
}

/// Reads what follows the markers.
struct Payload<'t, 'de> {
    target: &'t mut dyn Target<'de>,
    stored: Stored,
    /// The format stores no names.
    is_positional: bool,
    may_join: bool,
    is_human_readable: bool,
}

impl<'de> Payload<'_, 'de> {
    fn read(&mut self, live: Live<'_, 'de>, load: &Load) -> Result<()> {
        let subject = self.target.subject();
        let mut reader =
            Reader::new(load, &load.main, Lender { stored: load.kept_input(), ..Lender::default() });
        let mut source = Source { reader: &mut reader, live: Some(live) };
        if self.stored.version == u64::from(subject.info.version()) {
            return source.read_body(self.target, Terms::CURRENT);
        }
        let migration = Migration::new(subject, self.stored, load);
        // A struct's names are not stored there, so changing them is no change.
        let mut changes = migration
            .route()?
            .iter()
            .filter(|step| step.info.kind != StepKind::Renames || !subject.info.has_fields());
        let starts_with_convert =
            migration.route()?.first().is_some_and(|step| step.info.kind == StepKind::Convert && !step.added);
        if let Some(step) = changes.next().filter(|_| self.is_positional && !starts_with_convert) {
            let cause =
                "this format stores no field names, so only a declared `convert` step can read its old data";
            return Err(migration.step_failed(step.info, cause));
        }
        Migration::run(subject, self.stored, Terms::CURRENT, source, self.target)
    }
}

impl<'de> DeserializeSeed<'de> for Payload<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(mut self, payload: D) -> Result<(), D::Error> {
        let (mut live, joined) =
            (<dyn erased_serde::Deserializer>::erase(payload), Load::running().filter(|_| self.may_join));
        read::within_load(joined, self.is_human_readable, &mut |load| self.read(&mut live, load))
            .map_err(raise_de)
    }
}

/// A struct's own entries, after its leading markers.
struct Fields<'k, A> {
    first: Option<&'k str>,
    map: A,
    /// Set if the read began on the guess that this is version 1.
    guess: Option<Subject>,
    /// An `$of` has shown that the markers here are a flattened field's.
    is_lent: bool,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Fields<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        if let Some(first) = self.first.take() {
            return seed.deserialize(StrDeserializer::new(first)).map(Some);
        }
        while let Some(key) = self.map.next_key::<crate::value::Key>()? {
            let text = key
                .as_str()
                .ok_or_else(|| raise_de::<A::Error>(Error::data("a field's name is not a string")))?;
            self.is_lent |= key.marker() == Some(Marker::Of);
            match (key.marker(), self.guess) {
                (None, _) => return seed.deserialize(StrDeserializer::new(text)).map(Some),
                (Some(Marker::Version), Some(subject)) if !self.is_lent => match self.map.next_value()? {
                    1 => {}
                    version => return Err(raise_de(unreachable_version(subject.info, version))),
                },
                (Some(_), _) => _ = self.map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}
