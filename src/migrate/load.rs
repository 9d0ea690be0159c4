//! Reading a marked value: past its markers, and then through its steps if it is old.

use std::any::TypeId;
use std::cell::OnceCell;

use super::claim::{Claim, Stored, Subject};
use super::info::Form;
use super::marked::Target;
use super::run::{Migration, Source};
use super::{StepKind, TypeInfo};
use crate::binary::tables::Stamp;
use crate::binary::{Input, Keys, tag};
use crate::codec::{self, Body, Fields, Holes, InOrder, Kind, MarkerKeys, Style, Terms, Variants};
use crate::custom;
use crate::error::{Error, Result};
use crate::graph;
use crate::limits::Depth;
use crate::markers::{self, spells_envelope};
use crate::read::{Branch, Envelope, Origin, Reader, Sharing};
use crate::short_text::is_name;

/// Opens a value if it is known to be just as today's type would write it, but for fields that may be absent.
/// Gives its variant, and the fields that it lacks.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn try_in_order(
    reader: &mut Reader<'_, '_>,
    info: &TypeInfo,
    (opening, wraps): (Opening, bool),
    type_id: fn() -> TypeId,
) -> Option<(usize, Holes)> {
    let (fields, style) = match opening {
        Opening::Fields(fields, style) => (fields, style),
        Opening::Variant(variants) => {
            return match reader.try_stamped_variant(info.address(), variants.address()) {
                Some(variant) => Some((variant, Holes::NONE)),
                None => try_other_variant(reader, info, variants, type_id),
            };
        }
        Opening::Other => return None,
    };
    let (rest, depth) = (reader.input.rest, reader.depth);
    if reader.try_stamp(info.address())
        && (!wraps || reader.depth.wrap().is_ok())
        && let Some(holes) = codec::try_fields(reader, fields, style)
    {
        return Some((0, holes));
    }
    (reader.input.rest, reader.depth) = (rest, depth);
    (style == Style::Struct && !wraps && try_definitions(reader, info, fields, type_id))
        .then_some((0, Holes::NONE))
}

#[inline(never)]
fn try_other_variant(
    reader: &mut Reader<'_, '_>,
    info: &TypeInfo,
    variants: &Variants,
    type_id: fn() -> TypeId,
) -> Option<(usize, Holes)> {
    let (rest, depth) = (reader.input.rest, reader.depth);
    // That is how JSON has it, which has no layouts.
    if reader.input.peek() == Some(tag::SIZED_ENVELOPE) {
        return None;
    }
    let may_be_bare =
        |reader: &Reader<'_, '_>| info.version() == 1 && !custom::is_overridden(reader.session(), type_id());
    if (reader.try_stamp(info.address()) || may_be_bare(reader))
        && reader.depth.wrap().is_ok()
        && let Some(opened) = codec::try_variant(reader, variants)
    {
        return Some(opened);
    }
    (reader.input.rest, reader.depth) = (rest, depth);
    None
}

/// What stands between a type's stamp and its fields. It is a constant, since the compiler may not see into
/// the tables.
#[derive(Clone, Copy)]
pub(super) enum Opening {
    Fields(&'static Fields, Style),
    Variant(&'static Variants),
    /// It takes looking ahead.
    Other,
}

impl Opening {
    pub const fn of(body: &'static Body) -> Self {
        match body {
            Body::Struct(fields) if !fields.flattens => Self::Fields(fields, fields.style),
            Body::Enum(variants) if !variants.has_untagged() => Self::Variant(variants),
            Body::Struct(_) | Body::Enum(_) => Self::Other,
        }
    }
}

/// Opens one of the first structs of a type, if it defines just today's stamp and layout.
#[cold]
fn try_definitions(
    reader: &mut Reader<'_, '_>,
    info: &TypeInfo,
    fields: &'static Fields,
    type_id: fn() -> TypeId,
) -> bool {
    let [tag::DEFINE_STAMP, stamp @ ..0x80, tag::STAMP_NAMED, version @ ..0x80, len @ ..0x80, ref rest @ ..] =
        *reader.input.rest
    else {
        return false;
    };
    let Some((name, &[tag::DEFINE_RECORD, layout @ ..0x80, ref rest @ ..])) =
        rest.split_at_checked(len.into())
    else {
        return false;
    };
    let Some(rest) = rest.strip_prefix(fields.definition).filter(|_| !fields.definition.is_empty()) else {
        return false;
    };
    let is_current = u32::from(version) == info.version() && is_name(name, info.name());
    if !is_current || !reader.depth.has_room(1) || custom::is_overridden(reader.session(), type_id()) {
        return false;
    }
    if stamp != 0 || layout != 0 {
        let mut input = reader.input;
        if input.token().and_then(|_| input.token()).is_err() {
            return false;
        }
        let mut tables = input.tables.borrow_mut();
        // A stamp that is defined again keeps its first meaning.
        let defined_here =
            |known: &&mut Stamp| known.stored.name.is_some_and(|known| known.start == input.offset_of(name));
        if let Some(stamp) = tables.stamps.get_mut(usize::from(stamp).wrapping_sub(1)).filter(defined_here) {
            (stamp.current, stamp.current_table) = (info.address(), fields.address());
        }
        if let Some(layout) = tables.layouts.get_mut(usize::from(layout)).filter(|layout| layout.defined) {
            (layout.exact_table, layout.holes) = (fields.address(), Holes::NONE);
        }
    }
    reader.input.rest = rest;
    reader.depth.enter().is_ok()
}

/// Reads a marked value, however it is stored.
pub(super) fn read<'de>(reader: &mut Reader<'_, 'de>, target: &mut dyn Target<'de>) -> Result<()> {
    if reader.is_at_key() && reader.view().is_none() {
        read_key(reader, target)
    } else {
        read_any_form(reader, target)
    }
}

/// Reads a map's key, and tells the map what steps have made of it.
#[inline(never)]
fn read_key<'de>(reader: &mut Reader<'_, 'de>, target: &mut dyn Target<'de>) -> Result<()> {
    let steps_before = reader.load.steps_run.get();
    read_any_form(reader, target)?;
    if reader.load.steps_run.get() == steps_before || reader.load.is_cutting() {
        return Ok(());
    }
    let type_id = target.subject().type_id;
    let Some(key) = target.steps().ok().and_then(|steps| steps.saveable()) else { return Ok(()) };
    if let Ok(bytes) = graph::bytes_with_addresses(reader, &|writer| key.save_body(writer)) {
        reader.load.note_key_change(|key| key.migrated = Some((type_id, bytes)));
    }
    Ok(())
}

fn read_any_form<'de>(reader: &mut Reader<'_, 'de>, target: &mut dyn Target<'de>) -> Result<()> {
    let subject = target.subject();
    if reader.is_missing() {
        return reader.skip();
    }
    if let Body::Struct(fields) = subject.body
        && let Some(outcome) =
            codec::try_guest(reader, fields, &mut |variant, input| target.build(variant, input))
    {
        return outcome;
    }
    if let Some(stored) = try_outdated(reader, subject.info) {
        return Migration::run(subject, stored, Terms::CURRENT, Source { reader, live: None }, target);
    }
    if custom::is_overridden(reader.session(), subject.type_id) {
        return custom::read_override(subject.type_id, target.as_any(), reader);
    }
    if let Some(outcome) =
        try_as_written(reader, subject, target).or_else(|| try_current(reader, subject, target))
    {
        return outcome;
    }
    if reader.is_blank() {
        let mut branch = reader.branch();
        branch.depth.wrap()?;
        return read_body(&mut branch, target, Terms::CURRENT);
    }

    let (key, is_on_trial) = (OnceCell::new(), reader.is_on_trial());
    let left_before = reader
        .view()
        .filter(|view| view.sharing == Sharing::Flatten)
        .map(|view| (view.clone(), view.left().count()));
    // A marked host has entered the object that it shares.
    let has_plain_host =
        reader.document().origin == Origin::Buffered && reader.view().is_some_and(|view| !view.is_entered);
    let mut branch = reader.branch();
    let is_from_json = branch.document().quotes_numbers;
    branch.unquote(&key, |text| spells_envelope(text) || spells_data(text, subject, is_from_json))?;
    let stored = pass_markers(&mut branch, subject)?;

    let terms = Terms {
        is_doubtful: is_on_trial && !stored.is_named,
        is_bare: !stored.has_markers,
        ..Terms::CURRENT
    };
    let outcome = match stored.version == u64::from(subject.info.version()) {
        true => read_body(&mut branch, target, terms),
        false => Migration::run(subject, stored, terms, Source { reader: &mut branch, live: None }, target),
    };

    // What is left is for a flattened option. serde's buffer does not say whether this is one.
    let Some((view, left_before)) = left_before.filter(|_| is_on_trial) else { return outcome };
    let is_absent = terms.is_bare
        && view.left().count() == left_before
        && matches!(subject.info.declared.form, Form::Struct(Some(_)));
    match outcome {
        Err(error) if stored.is_named && !branch.load.is_cutting() => Err(branch.session().fatal(error)),
        Ok(()) if is_absent && (!has_plain_host || subject.reshapes(Some(branch.session()))) => {
            Err(Error::data(format_args!("no field of the flattened {} is stored", subject.info.name())))
        }
        outcome => outcome,
    }
}

/// Whether a key with this `text` stands for the JSON that it holds.
///
/// What a wrapper holds takes the quotes off by itself. But an `edit` step comes before that, and must see what was saved.
fn spells_data(text: &str, Subject { info, body, .. }: Subject, is_from_json: bool) -> bool {
    let is_container = text.starts_with(['{', '[']);
    if !matches!(info.declared.form, Form::Wrapper) {
        return is_container;
    }
    let holds_text = matches!(body, Body::Struct(fields) if matches!((fields.inner)(), Kind::Text));
    let first_step = || info.routes().from(1)?.first().map(|step| step.info.kind);
    (is_container || text == "null") && is_from_json && !holds_text && first_step() == Some(StepKind::Edit)
}

/// Reads a value out of JSON if that is just as today's type would write it.
fn try_as_written<'de>(
    reader: &mut Reader<'_, 'de>,
    subject: Subject,
    target: &mut dyn Target<'de>,
) -> Option<Result<()>> {
    let (mut input, info) = (reader.input, subject.info);
    let is_current = reader.document().origin != Origin::Stored
        && input.payload_of::<4>(tag::SIZED_ENVELOPE).is_some()
        && input.eat_transcoded_markers(info.name(), info.version());
    match subject.body {
        _ if !is_current => None,
        Body::Struct(_) if info.has_fields() && info.may_have_odd_keys() => {
            try_host(reader, input, (Keys::Open, MarkerKeys::ESCAPED), target)
        }
        Body::Struct(fields) if info.has_fields() => {
            let order = InOrder::of(input, fields)?;
            reader.input = input;
            Some(order.read(reader, fields, &mut |variant, input| target.build(variant, input)))
        }
        _ => {
            let mut payload = reader.at(input.eat_transcoded_text(markers::VALUE).then(|| input.offset())?);
            if !(input.skip_transcoded() && input.eat(tag::END_OBJECT)) {
                return None;
            }
            reader.input = input;
            Some(payload.depth.wrap().and_then(|()| read_body(&mut payload, target, Terms::CURRENT)))
        }
    }
}

/// Reads a value with no claim, if its markers are plainly today's.
fn try_current<'de>(
    reader: &mut Reader<'_, 'de>,
    Subject { info, .. }: Subject,
    target: &mut dyn Target<'de>,
) -> Option<Result<()>> {
    if reader.is_on_trial() {
        return None;
    }
    if reader.view().is_some() {
        let mut branch = reader.branch();
        let is_current = info.has_fields() && branch.try_shared_markers(info.name(), info.version());
        return is_current.then(|| read_body(&mut branch, target, Terms::CURRENT));
    }
    let before = reader.input;
    if !reader.try_stamp(info.address()) || (info.has_fields() && !reader.input.at_fields()) {
        reader.input = before;
        return None;
    }
    if !info.has_fields() {
        return Some(
            reader.inside(Depth::wrap).and_then(|inside| read_body(inside.reader, target, Terms::CURRENT)),
        );
    }
    if !info.may_have_odd_keys() {
        return Some(read_body(reader, target, Terms::CURRENT));
    }
    let mut entries = std::mem::replace(&mut reader.input, before);
    if let Some(keys) = Keys::try_shared_object(&mut entries)
        && let Some(outcome) = try_host(reader, entries, (keys, MarkerKeys::BARE), target)
    {
        return Some(outcome);
    }
    let mut branch = reader.branch();
    Some(branch.enter_stamped_object().and_then(|()| read_body(&mut branch, target, Terms::CURRENT)))
}

/// Reads a struct out of the `entries` behind its markers, if it flattens a marked one and both are as today's.
fn try_host<'a, 'de>(
    reader: &mut Reader<'a, 'de>,
    entries: Input<'a>,
    keys: (Keys, MarkerKeys),
    target: &mut dyn Target<'de>,
) -> Option<Result<()>> {
    let Body::Struct(fields) = target.subject().body else { return None };
    let before = std::mem::replace(&mut reader.input, entries);
    let outcome = codec::try_host(reader, keys, (0, fields), fields.keys, &mut |variant, input| {
        target.build(variant, input)
    });
    if outcome.is_none() {
        reader.input = before;
    }
    outcome
}

pub(super) fn read_body<'de>(
    reader: &mut Reader<'_, 'de>,
    target: &mut dyn Target<'de>,
    terms: Terms<'_>,
) -> Result<()> {
    let subject = target.subject();
    codec::read_body(reader, (subject.body, subject.type_id), terms, &mut |variant, input| {
        target.build(variant, input)
    })
}

/// Leaves the branch at the type's own data.
pub(super) fn pass_markers(branch: &mut Branch<'_, '_, '_, '_>, subject: Subject) -> Result<Stored> {
    let info = subject.info;
    loop {
        let envelope = branch.envelope(info.has_fields())?;
        if branch.pass_somes(&envelope)? {
            continue;
        }
        let stored = match subject.claim(branch, &envelope)? {
            Claim::Own(stored) => stored,
            Claim::Leave if info.has_fields() => return Ok(Stored::BARE),
            Claim::Leave => return branch.depth.wrap().map(|()| Stored::BARE),
            Claim::Follow(id) => {
                branch.follow(&id)?;
                continue;
            }
            Claim::EnterPointee => {
                branch.enter_pointee(&envelope)?;
                continue;
            }
            Claim::Unwrap => {
                branch.enter_type(&envelope)?;
                continue;
            }
        };
        if let Envelope::Stamp(stamp, wraps) = envelope {
            let is_current = stored.version == u64::from(info.version());
            // Whether an unknown name will do depends on a trial, which the quick path for current data does
            // not ask about, and on the parameters of a generic type.
            let is_settled =
                stored.is_named || stamp.name.is_none() || (!is_current && !subject.has_parameters());
            if wraps != info.has_fields() && is_settled {
                note_stamp(branch, subject, stored);
            }
            if !wraps && (!is_current || info.may_have_odd_keys()) {
                return branch.enter_stamped_object().map(|()| stored);
            }
        }
        return branch.enter_type(&envelope).map(|()| stored);
    }
}

/// Lets later values with the stamp that the reader stands at do without a claim.
fn note_stamp(reader: &Reader<'_, '_>, Subject { info, body, .. }: Subject, stored: Stored) {
    let is_current = stored.version == u64::from(info.version());
    let Some((number, _)) = reader.peek_numbered(tag::STAMPS) else { return };
    let table = match body {
        Body::Struct(fields) if matches!(fields.style, Style::Struct | Style::Tuple) => fields.address(),
        _ => 0,
    };
    match reader.input.tables.borrow_mut().stamps.get_mut(number.wrapping_sub(1)) {
        Some(stamp) if is_current => (stamp.current, stamp.current_table) = (info.address(), table),
        Some(stamp) if info.has_fields() => {
            (stamp.outdated, stamp.outdated_table, stamp.names_outdated) =
                (info.address(), table, stored.is_named);
        }
        _ => {}
    }
}

/// Takes the next stamp if it is known to be an older one of this struct, and an ordinary record follows.
fn try_outdated(reader: &mut Reader<'_, '_>, info: &TypeInfo) -> Option<Stored> {
    let (number, behind) = reader.peek_numbered(tag::STAMPS)?;
    let (layout, _) = behind.peek_short(tag::RECORDS)?;
    let tables = behind.tables.borrow();
    let stamp = tables.stamps.get(number.wrapping_sub(1))?;
    if stamp.outdated != info.address() || tables.layouts.get(layout)?.has_dollars || reader.is_on_trial() {
        return None;
    }
    reader.input = behind;
    let (version, is_named) = (stamp.stored.version.unwrap_or(1), stamp.names_outdated);
    Some(Stored { version, is_named, has_markers: true })
}
