//! Writing the values that hold no others, and the wrappers that leave no trace.

use super::names::{Known, Static};
use super::{Note, Numbers, Site, Writer};
use crate::binary::{Encoded, tag};
use crate::error::Result;
use crate::event::{Container, Event, Sink, VariantName};
use crate::hint::rarely;
use crate::limits::Depth;
use crate::markers::spells_envelope;
use crate::value::Number;

macro_rules! numbers {
    ($($method:ident, $slowly:ident($number:ident: $type:ty) => $tag:ident $bits:expr, $narrow:expr;)*) => {$(
        #[inline]
        pub(crate) fn $method(&mut self, $number: $type) -> Result<()> {
            let written = match self.numbers {
                Numbers::Wide => self.out.try_put(Encoded::new(tag::$tag, $bits, size_of::<$type>())),
                Numbers::Narrow => self.out.try_put($narrow),
                Numbers::Columns | Numbers::Events => false,
            };
            if written {
                return Ok(());
            }
            rarely();
            self.$slowly($number)
        }

        #[inline(never)]
        fn $slowly(&mut self, $number: $type) -> Result<()> {
            if let Some(printer) = self.scalar_printer() {
                printer.number($number.into());
                return Ok(());
            }
            let encoded = if self.is_compact() { $narrow } else { Encoded::new(tag::$tag, $bits, size_of::<$type>()) };
            self.scalar(encoded, Event::Number($number.into()))
        }
    )*};
}

impl Writer {
    numbers! {
        u8, u8_slowly(n: u8) => U8 n.into(), Encoded::narrow_unsigned(n.into());
        u16, u16_slowly(n: u16) => U16 n.into(), Encoded::narrow_unsigned(n.into());
        u32, u32_slowly(n: u32) => U32 n.into(), Encoded::narrow_unsigned(n.into());
        u64, u64_slowly(n: u64) => U64 n, Encoded::narrow_unsigned(n);
        i8, i8_slowly(n: i8) => I8 n as u64, Encoded::narrow_signed(n.into());
        i16, i16_slowly(n: i16) => I16 n as u64, Encoded::narrow_signed(n.into());
        i32, i32_slowly(n: i32) => I32 n as u64, Encoded::narrow_signed(n.into());
        i64, i64_slowly(n: i64) => I64 n as u64, Encoded::narrow_signed(n);
        f32, f32_slowly(n: f32) => F32 n.to_bits().into(), Encoded::narrow_f32(n);
        any_f64, f64_slowly(n: f64) => F64 n.to_bits(), Encoded::narrow_f64(n);
    }

    #[inline]
    pub(crate) fn f64(&mut self, number: f64) -> Result<()> {
        if self.is_compact() && number.to_bits() == 0 {
            self.note(Note::WideZero)?;
        }
        self.any_f64(number)
    }

    pub(crate) fn wide_integer(&mut self, number: Number) -> Result<()> {
        match (number.as_u64(), number.as_i64()) {
            (Some(small), _) if self.is_compact() => return self.u64(small),
            (_, Some(small)) if self.is_compact() => return self.i64(small),
            _ => self.begin_value("an integer")?,
        }
        if self.has_sink() {
            return self.emit(Event::Number(number));
        }
        self.out.any_number(number);
        Ok(())
    }

    #[inline]
    pub(crate) fn bool(&mut self, flag: bool) -> Result<()> {
        let written = match self.numbers {
            Numbers::Wide => self.out.try_put(Encoded::wide_bool(flag)),
            Numbers::Narrow => self.out.try_put(Encoded::narrow_bool(flag)),
            Numbers::Columns | Numbers::Events => false,
        };
        if written {
            return Ok(());
        }
        rarely();
        self.bool_slowly(flag)
    }

    #[inline(never)]
    fn bool_slowly(&mut self, flag: bool) -> Result<()> {
        if let Some(printer) = self.scalar_printer() {
            return printer.put(Event::Bool(flag));
        }
        let encoded = if self.is_compact() { Encoded::narrow_bool(flag) } else { Encoded::wide_bool(flag) };
        self.scalar(encoded, Event::Bool(flag))
    }

    pub(crate) fn char(&mut self, c: char) -> Result<()> {
        self.scalar(Encoded::new(tag::CHAR, c.into(), 4), Event::Char(c))
    }

    #[inline(never)]
    fn scalar(&mut self, encoded: Encoded, event: Event<'_>) -> Result<()> {
        self.begin_value("a number, a boolean or a char")?;
        if self.numbers == Numbers::Columns {
            return self.column();
        } else if self.has_sink() {
            return self.emit(event);
        }
        self.out.put(encoded);
        Ok(())
    }

    #[inline]
    pub fn unit(&mut self) -> Result<()> {
        if self.out.try_put(Encoded::new(tag::NULL, 0, 0)) { Ok(()) } else { self.null(&Event::Unit) }
    }

    #[inline]
    pub(crate) fn none(&mut self) -> Result<()> {
        if self.out.try_put(Encoded::new(tag::NULL, 0, 0)) { Ok(()) } else { self.none_slowly() }
    }

    #[inline(never)]
    fn none_slowly(&mut self) -> Result<()> {
        if let Some(printer) = self.ready_printer() {
            return printer.put(Event::None);
        }
        self.refuse_option_under_tag()?;
        self.null(&Event::None)
    }

    pub fn unit_struct(&mut self, name: &'static str) -> Result<()> {
        self.null(&Event::UnitStruct(name))
    }

    #[inline(never)]
    fn null(&mut self, event: &Event<'_>) -> Result<()> {
        // Flattened, it adds no entry.
        if self.end_merge() { Ok(()) } else { self.scalar(Encoded::new(tag::NULL, 0, 0), *event) }
    }

    #[inline(never)]
    pub fn str(&mut self, text: &str) -> Result<()> {
        if self.numbers == Numbers::Events {
            return self.str_event(text);
        } else if self.out.len() == self.key_at {
            return self.binary_key(text);
        }
        let is_written = self.out.try_put_string_here(tag::STRING, text, self.is_compact());
        if is_written { Ok(()) } else { self.other_str(text) }
    }

    #[inline(never)]
    fn str_event(&mut self, text: &str) -> Result<()> {
        if !(self.state.at_key && text.starts_with('$'))
            && let Some(printer) = self.scalar_printer()
        {
            printer.text(text);
            return Ok(());
        }
        self.other_str(text)
    }

    #[inline(never)]
    fn other_str(&mut self, text: &str) -> Result<()> {
        if spells_envelope(text) {
            self.raise_shield()?;
        }
        self.begin_value_but_key("a string")?;
        if self.is_at_key() {
            return self.text_key(text);
        }
        if self.has_sink() {
            return self.emit(Event::Text(text));
        }
        self.spell_out(tag::STRING, text);
        Ok(())
    }

    #[inline]
    pub(super) fn spell_out(&mut self, plain_tag: u8, text: &str) {
        self.out.string(plain_tag, text, self.is_compact());
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) -> Result<()> {
        self.begin_value("bytes")?;
        if self.has_sink() {
            // JSON stores them as an array.
            { self.depth }.enter()?;
            return self.emit(Event::Bytes(bytes));
        }
        self.out.sized(tag::BYTES, bytes);
        Ok(())
    }

    /// Writes `Some` around what `write` writes.
    #[inline]
    pub(crate) fn some(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let (outer, mut start) = (self.depth, self.out.len());
        if start >= super::NOWHERE || start == self.key_at {
            rarely();
            start = self.begin_odd_some()?;
        }
        self.depth.enter_option()?;
        write(self)?;
        self.depth = outer;
        if matches!(self.out.byte_at(start), Some(tag::NULL | tag::SOME)) {
            return self.spell_out_some(start);
        }
        Ok(())
    }

    /// Gives the offset of the value, if it may still need a `Some` in front.
    #[inline(never)]
    fn begin_odd_some(&mut self) -> Result<usize> {
        if let Some(printer) = self.ready_printer() {
            return printer.put(Event::Some).map(|()| super::NOWHERE);
        }
        self.refuse_option_under_tag()?;
        if !self.begin_invisible()? {
            return Ok(super::NOWHERE);
        }
        if self.has_sink() {
            self.state.at_key = false;
            return self.emit(Event::Some).map(|()| super::NOWHERE);
        }
        if self.out.len() != self.key_at {
            return Ok(self.out.len());
        }
        // Readers take a bare string key for JSON's spelling of a key, where "null" is `None`.
        self.out.push(tag::SOME);
        self.depth.wrap().map(|()| super::NOWHERE)
    }

    #[cold]
    fn spell_out_some(&mut self, start: usize) -> Result<()> {
        self.depth.check_somes(self.out.len() - start)?;
        self.replace(start..start, &[tag::SOME]);
        Ok(())
    }

    /// Begins a newtype struct.
    #[inline]
    pub fn newtype(&mut self, name: &'static str) -> Result<()> {
        if self.out.is_suspended() || name.starts_with('\0') { self.odd_newtype(name) } else { Ok(()) }
    }

    #[inline(never)]
    fn odd_newtype(&mut self, name: &'static str) -> Result<()> {
        if name.starts_with('\0') {
            return Note::named(name).map_or(Ok(()), |note| self.note(note));
        }
        if self.begin_invisible()? { self.emit(Event::Newtype(name)) } else { Ok(()) }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn unit_variant(&mut self, variant: &VariantName, site: Option<&Site>) -> Result<()> {
        let is_written = self.out.len() != self.key_at
            && self.try_head(site.map(|site| (site, variant.index)), || Static::Variant(variant.name));
        if is_written { Ok(()) } else { self.other_unit_variant(*variant) }
    }

    /// Writes the variant that has been left in the state. With no argument, the arms of a derived impl become tables
    /// and one call, where they would else take a jump that is hard to predict.
    #[inline(never)]
    pub(super) fn plain_unit_variant(&mut self) -> Result<()> {
        let name = self.state.unit_variant.name;
        let is_written = self.out.len() != self.key_at && self.try_head(None, || Static::Variant(name));
        if is_written { Ok(()) } else { self.other_unit_variant(self.state.unit_variant) }
    }

    /// Writes a variant's name as the string under an internal tag. In binary it gets a number, as other names do.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn variant_tag(&mut self, variant: &VariantName, site: &Site) -> Result<()> {
        if self.has_sink() { self.str(variant.name) } else { self.unit_variant(variant, Some(site)) }
    }

    #[inline(never)]
    fn other_unit_variant(&mut self, variant: VariantName) -> Result<()> {
        if let Some(printer) = self.ready_printer() {
            printer.static_text(variant.name);
            return Ok(());
        }
        // A reader could not tell a variant's number from that of a string key which has come before.
        if self.out.len() == self.key_at {
            self.note(Note::Variant)?;
            if self.try_head(None, || Static::Variant(variant.name)) {
                return Ok(());
            }
        }
        if self.end_merge() {
            return self.spelled_field(variant.name, crate::event::Omit::Never).and_then(|()| self.unit());
        }
        self.begin_value_but_key("a variant")?;
        if variant.name.starts_with('$') && self.is_at_key() {
            return self.text_key(variant.name);
        }
        if self.has_sink() {
            self.state.at_key = false;
            return self.emit(Event::UnitVariant(variant));
        }
        self.note(Note::Variant)?;
        self.variant_name(variant.name);
        Ok(())
    }

    fn variant_name(&mut self, name: &'static str) {
        let (item, names) = (Static::Variant(name), &mut self.state.names);
        if let Some(known) = names.get(item) {
            names.set(item, known, tag::NAMES);
            return self.out.short(tag::NAMES, known.number.into());
        }
        // As a key, a name that begins with `$` may need an escape, so it is never at hand.
        if !name.starts_with('$')
            && !names.is_first_meeting(item)
            && let Some(number) = names.add_name(name)
        {
            names.set(item, Known::numbered(number), tag::NAMES);
            self.out.counted(tag::DEFINE_NAME, number.into());
            return self.out.text(name.as_bytes());
        }
        self.spell_out(tag::STRING, name);
    }

    /// Writes the name of a variant that has a payload. Returns false if a sink is still to be told.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn begin_variant(&mut self, variant: &VariantName, site: Option<&Site>) -> Result<bool> {
        if let Some(head) =
            self.head(site.map(|site| (site, variant.index)), || Static::Variant(variant.name))
            && head.try_put_behind(tag::VARIANT, &mut self.out)
        {
            return Ok(true);
        }
        rarely();
        self.begin_other_variant(variant.name)
    }

    #[inline(never)]
    fn begin_other_variant(&mut self, name: &'static str) -> Result<bool> {
        if self.end_merge() {
            return self.spelled_field(name, crate::event::Omit::Never).map(|()| true);
        }
        self.begin_value("a variant")?;
        if !self.has_sink() {
            self.out.push(tag::VARIANT);
            self.variant_name(name);
        }
        Ok(!self.has_sink())
    }

    /// Writes a variant whose payload `write` writes.
    #[inline]
    pub fn newtype_variant(
        &mut self,
        variant: VariantName,
        site: Option<&Site>,
        write: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let is_named = self.begin_variant(&variant, site)?;
        if !is_named {
            self.emit(Event::Start(Container::NewtypeVariant(variant)))?;
        }
        let outer = self.enter(Depth::enter)?;
        write(self).map_err(|error| super::under_key(error, variant.name))?;
        self.depth = outer;
        if is_named { Ok(()) } else { self.emit(Event::End) }
    }
}
