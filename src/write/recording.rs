//! The sink that keeps events, to play them back to another format's serializer.

use std::ops::Range;

use serde::ser::{
    Serialize, SerializeMap, SerializeSeq, SerializeStruct, SerializeStructVariant, SerializeTuple,
    SerializeTupleStruct, SerializeTupleVariant, Serializer,
};

use crate::error::Result;
use crate::event::{Container, Event, Omit, Sink, VariantName};
use crate::identify::is_ron;
use crate::markers::{Reserved, Spelling};
use crate::options::{Format, Options};
use crate::stack::with_stack_for;

enum Step {
    Event(Event<'static>),
    Text(Range<usize>),
    Bytes(Range<usize>),
    /// With the index of the step after its contents.
    Container(Container, usize),
}

#[derive(Default)]
pub(super) struct Recording {
    steps: Vec<Step>,
    open: Vec<usize>,
    text: String,
    bytes: Vec<u8>,
    /// What JSON leaves out. serde has no words for an [`Omit`], so that is settled here.
    skip_nulls: bool,
    skip_defaults: bool,
}

impl Sink for Recording {
    fn put(&mut self, event: Event<'_>) -> Result<()> {
        let step = match event {
            Event::Start(container) => {
                self.open.push(self.steps.len());
                Step::Container(container, 0)
            }
            Event::End => {
                let after = self.steps.len();
                if let Some(Step::Container(_, end)) = self.open.pop().map(|start| &mut self.steps[start]) {
                    *end = after;
                }
                self.settle_field();
                return Ok(());
            }
            Event::Text(text) => self.keep_text(text),
            Event::Bytes(bytes) => {
                self.bytes.extend_from_slice(bytes);
                Step::Bytes(self.bytes.len() - bytes.len()..self.bytes.len())
            }
            Event::Key | Event::EndKey | Event::Pointee => return Ok(()),
            Event::Unit => Step::Event(Event::Unit),
            Event::UnitStruct(name) => Step::Event(Event::UnitStruct(name)),
            Event::None => Step::Event(Event::None),
            Event::Bool(flag) => Step::Event(Event::Bool(flag)),
            Event::Number(number) => Step::Event(Event::Number(number)),
            Event::Char(c) => Step::Event(Event::Char(c)),
            Event::UnitVariant(variant) => Step::Event(Event::UnitVariant(variant)),
            Event::Some => Step::Event(Event::Some),
            Event::Newtype(name) => Step::Event(Event::Newtype(name)),
            Event::Field(name, omit) => Step::Event(Event::Field(name, omit)),
            Event::SkippedField(name) => Step::Event(Event::SkippedField(name)),
        };
        self.steps.push(step);
        self.settle_field();
        Ok(())
    }
}

impl Recording {
    /// A recording of a part of a save with these options.
    pub fn for_save(options: &Options) -> Self {
        let skip_nulls = options.format == Format::Json && options.skip_nulls;
        Self { skip_nulls, skip_defaults: options.omits_zeros(), ..Self::default() }
    }

    /// If the last step is the whole value of a field, leaves out or keeps that field as its [`Omit`] says.
    #[inline]
    fn settle_field(&mut self) {
        if !self.skip_nulls && !self.skip_defaults {
            return;
        }
        let len = self.steps.len();
        let [.., Step::Event(Event::Field(_, omit)), value] = &self.steps[..] else { return };
        let is_none = matches!(value, Step::Event(Event::None));
        let is_zero = match value {
            Step::Event(Event::Bool(flag)) => !flag,
            Step::Event(Event::Number(number)) => number.as_f64().to_bits() == 0,
            Step::Text(range) | Step::Bytes(range) => range.is_empty(),
            Step::Container(container, end) => *end == len && container.variant().is_none(),
            Step::Event(_) => false,
        };
        match omit {
            Omit::None if is_none => self.steps.truncate(len - 2),
            Omit::Zero if is_zero && self.skip_defaults => self.steps.truncate(len - 2),
            // Played back, it would be a plain struct's field, which is left out unless it is in a newtype.
            Omit::Never | Omit::Zero if is_none => {
                self.steps.insert(len - 1, Step::Event(Event::Newtype("Kept")))
            }
            _ => {}
        }
    }

    fn keep_text(&mut self, text: &str) -> Step {
        // The address of a reserved key says how it is spelled.
        if let Some(same) =
            Reserved::parse(text).zip(Spelling::of(text)).and_then(|(key, how)| key.spelled(how))
        {
            return Step::Event(Event::Text(same));
        }
        self.text.push_str(text);
        Step::Text(self.text.len() - text.len()..self.text.len())
    }

    /// Turns the outermost map into a struct, if it `may` and all its keys are field names. Only so can
    /// a format give it a layout.
    pub fn into_struct_if(mut self, may: bool) -> Self {
        let is_field = |part: Part<'_>| part.field().is_some();
        if may && (Part { recording: &self, at: 0 }).contents().step_by(2).all(is_field) {
            self.steps[0] = Step::Container(Container::Struct("Entries"), self.steps.len());
        }
        self
    }

    pub fn play_back<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Part { recording: self, at: 0 }.serialize(serializer)
    }
}

/// The value, or the field's name, that starts at one step.
#[derive(Clone, Copy)]
pub(super) struct Part<'a> {
    recording: &'a Recording,
    at: usize,
}

impl<'a> Part<'a> {
    fn step(self) -> Option<&'a Step> {
        self.recording.steps.get(self.at)
    }

    fn inner(self) -> Self {
        Self { at: self.at + 1, ..self }
    }

    fn end(mut self) -> usize {
        loop {
            match self.step() {
                Some(Step::Event(Event::Some | Event::Newtype(_))) => self = self.inner(),
                Some(Step::Container(_, end)) => return *end,
                _ => return self.at + 1,
            }
        }
    }

    fn with_skipped(self) -> impl Iterator<Item = Self> + Clone {
        let end = self.end();
        let parts = std::iter::successors(Some(self.inner()), |part| Some(Self { at: part.end(), ..*part }));
        parts.take_while(move |part| part.at < end)
    }

    /// A container's elements, or its keys and values in turn.
    fn contents(self) -> impl Iterator<Item = Self> + Clone {
        self.with_skipped().filter(|part| !matches!(part.step(), Some(Step::Event(Event::SkippedField(_)))))
    }

    fn field(self) -> Option<&'static str> {
        if let Some(Step::Event(Event::Field(name, _))) = self.step() { Some(name) } else { None }
    }

    /// Calls `add` with each field's name, and its value unless it was skipped.
    fn each_field<E>(
        self,
        mut add: impl FnMut(&'static str, Option<Self>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.with_skipped().try_for_each(|part| match part.step() {
            Some(Step::Event(Event::Field(name, _))) => add(name, Some(part.inner())),
            Some(Step::Event(Event::SkippedField(name))) => add(name, None),
            _ => Ok(()),
        })
    }

    fn map<S: Serializer>(self, len: Option<usize>, serializer: S) -> Result<S::Ok, S::Error> {
        let (mut map, mut contents) = (serializer.serialize_map(len)?, self.contents());
        while let Some((key, value)) = contents.next().zip(contents.next()) {
            map.serialize_entry(&key, &value)?;
        }
        map.end()
    }

    fn container<S: Serializer>(self, container: Container, serializer: S) -> Result<S::Ok, S::Error> {
        let len = self.contents().count();
        macro_rules! elements {
            ($open:expr, $add:ident) => {{
                let mut open = $open?;
                self.contents().try_for_each(|item| open.$add(&item))?;
                open.end()
            }};
        }
        macro_rules! fields {
            ($open:expr) => {{
                let mut open = $open?;
                self.each_field(|name, value| match value {
                    Some(value) => open.serialize_field(name, &value),
                    None => open.skip_field(name),
                })?;
                open.end()
            }};
        }
        let has_marker = || self.inner().field().is_some_and(|name| name.starts_with('$'));
        match container {
            Container::Seq(announced) => elements!(serializer.serialize_seq(announced), serialize_element),
            Container::Tuple => elements!(serializer.serialize_tuple(len), serialize_element),
            Container::TupleStruct(name) => {
                elements!(serializer.serialize_tuple_struct(name, len), serialize_field)
            }
            Container::Map(announced) => self.map(announced, serializer),
            Container::Struct(_) if is_ron::<S>() && has_marker() => self.map(Some(len / 2), serializer),
            Container::Struct(name) => fields!(serializer.serialize_struct(name, len / 2)),
            Container::NewtypeVariant(VariantName { owner, index, name }) => {
                serializer.serialize_newtype_variant(owner, index, name, &self.inner())
            }
            Container::TupleVariant(VariantName { owner, index, name }) => {
                elements!(serializer.serialize_tuple_variant(owner, index, name, len), serialize_field)
            }
            Container::StructVariant(VariantName { owner, index, name }) => {
                fields!(serializer.serialize_struct_variant(owner, index, name, len / 2))
            }
        }
    }
}

impl Serialize for Part<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let event = match self.step() {
            Some(Step::Event(event)) => *event,
            Some(Step::Text(range)) => Event::Text(&self.recording.text[range.clone()]),
            Some(Step::Bytes(range)) => Event::Bytes(&self.recording.bytes[range.clone()]),
            Some(Step::Container(container, _)) => Event::Start(*container),
            None => Event::Unit,
        };
        match event {
            Event::UnitStruct(name) => serializer.serialize_unit_struct(name),
            Event::None => serializer.serialize_none(),
            Event::Bool(flag) => serializer.serialize_bool(flag),
            Event::Number(number) => number.serialize(serializer),
            Event::Char(c) => serializer.serialize_char(c),
            Event::Text(text) | Event::Field(text, _) => serializer.serialize_str(text),
            Event::Bytes(bytes) => serializer.serialize_bytes(bytes),
            Event::UnitVariant(VariantName { owner, index, name }) => {
                serializer.serialize_unit_variant(owner, index, name)
            }
            Event::Some => serializer.serialize_some(&self.inner()),
            Event::Newtype(name) => serializer.serialize_newtype_struct(name, &self.inner()),
            Event::Start(container) => with_stack_for(0, || self.container(container, serializer)),
            _ => serializer.serialize_unit(),
        }
    }
}
