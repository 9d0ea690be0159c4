//! Taking a number or a boolean from the input without making a token of it.
//!
//! Each method takes the next value if it has one of the usual forms, and otherwise leaves it.

use std::str::FromStr;

use super::{Input, tag};

/// How an integer of up to 32 bits follows from its tag and the four bytes behind that.
#[derive(Clone, Copy)]
struct IntegerForm {
    mask: u32,
    sign: u32,
    /// The number that the tag itself holds.
    small: u8,
    /// With the tag. 0 if that is no such integer's.
    size: u8,
}

impl IntegerForm {
    #[inline]
    fn integer(self, payload: [u8; 4]) -> i64 {
        let bits = u32::from_le_bytes(payload) & self.mask | u32::from(self.small);
        i64::from(bits ^ self.sign) - i64::from(self.sign)
    }
}

static INTEGER_FORMS: [IntegerForm; 256] = {
    let mut forms = [IntegerForm { mask: 0, sign: 0, small: 0, size: 0 }; 256];
    let mut index = 0;
    while index < forms.len() {
        let (tag, form) = (index as u8, &mut forms[index]);
        match (tag::column_width(tag), tag::SMALL_INTEGERS.number(tag)) {
            (Some(width @ ..=4), _) if tag::is_integer(tag) => {
                (form.mask, form.size) = (u32::MAX >> (32 - 8 * width), 1 + width as u8);
                form.sign = if tag::is_signed(tag) { 1 << (8 * width - 1) } else { 0 };
            }
            (_, Some(small)) => (form.small, form.size) = (small as u8, 1),
            _ => {}
        }
        index += 1;
    }
    forms
};

#[cold]
fn padded(rest: &[u8]) -> [u8; 5] {
    std::array::from_fn(|at| rest.get(at).copied().unwrap_or(tag::NULL))
}

impl Input<'_> {
    /// An integer of up to 32 bits. Its size is hard to predict, so nothing here branches on it.
    #[inline]
    pub fn narrowed(&mut self) -> Option<i64> {
        let [tag, payload @ ..] = match self.rest.first_chunk::<5>() {
            Some(bytes) => *bytes,
            None => padded(self.rest),
        };
        let form = INTEGER_FORMS[usize::from(tag)];
        self.rest = self.rest.get(form.size.into()..).filter(|_| form.size != 0)?;
        Some(form.integer(payload))
    }

    /// The same, or an integer in a column.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn integer(&mut self) -> Option<i64> {
        let Some((kind, bytes)) = self.peek_column() else { return self.narrowed() };
        let (form, payload) = (INTEGER_FORMS[usize::from(kind)], bytes.first_chunk::<8>()?);
        let integer = match (kind, i64::from_le_bytes(*payload)) {
            (tag::I64, integer) | (tag::U64, integer @ 0..) => integer,
            _ if form.size > 1 => form.integer(*payload.first_chunk()?),
            _ => return None,
        };
        self.rest = &self.rest[3..];
        Some(integer)
    }

    /// The payload of a column whose numbers have this tag.
    #[inline]
    pub fn column_of<const N: usize>(&mut self, tag: u8) -> Option<[u8; N]> {
        let payload = *self.peek_column().filter(|(kind, _)| *kind == tag)?.1.first_chunk()?;
        self.rest = &self.rest[3..];
        Some(payload)
    }

    #[inline]
    pub fn flag(&mut self) -> Option<bool> {
        let (flag, rest) = match self.rest {
            [tag::BOOL, flag @ (0 | 1), rest @ ..] => (*flag == 1, rest),
            [tag @ (tag::FALSE | tag::TRUE), rest @ ..] => (*tag == tag::TRUE, rest),
            _ => return None,
        };
        self.rest = rest;
        Some(flag)
    }

    /// A boolean in a column.
    #[inline]
    pub fn column_flag(&mut self) -> Option<bool> {
        let is_flag = matches!(self.peek_column()?, (_, [0 | 1, ..]));
        is_flag.then(|| self.column_of(tag::BOOL))?.map(|[flag]| flag == 1)
    }

    /// An `f32` with its highest byte in its tag.
    #[inline]
    pub fn short_float(&mut self) -> Option<f32> {
        let (bytes, rest) = self.rest.split_first_chunk()?;
        let high = u32::from(tag::FLOAT_OF_TAG[usize::from(bytes[0])]);
        (high != 0).then(|| {
            self.rest = rest;
            f32::from_bits(high << 24 | u32::from_le_bytes(*bytes) >> 8)
        })
    }

    /// A JSON number, if it is a finite float.
    #[inline]
    fn spelled_float<F: FromStr + Into<f64> + Copy>(&mut self) -> Option<F> {
        let [tag::LEXEME, len @ ..0x80, ref rest @ ..] = *self.rest else { return None };
        let (digits, rest) =
            rest.split_at_checked(len.into()).filter(|_| self.tables.borrow().is_transcoded)?;
        let float =
            str::from_utf8(digits).ok()?.parse().ok().filter(|float: &F| (*float).into().is_finite())?;
        self.rest = rest;
        Some(float)
    }

    /// An `f32` that is zero, in a column, or out of JSON.
    #[inline]
    pub fn other_f32(&mut self) -> Option<f32> {
        if self.eat(tag::F32_ZERO) {
            return Some(0.0);
        }
        self.column_of(tag::F32).map(f32::from_le_bytes).or_else(|| self.spelled_float())
    }

    /// An `f64` that is zero, narrowed, in a column, or out of JSON.
    #[inline]
    pub fn other_f64(&mut self) -> Option<f64> {
        if self.eat(tag::F32_ZERO) {
            return Some(0.0);
        }
        let narrow = self.payload_of(tag::F64_AS_F32).map(|bytes| f32::from_le_bytes(*bytes).into());
        narrow.or_else(|| self.column_of(tag::F64).map(f64::from_le_bytes)).or_else(|| self.spelled_float())
    }
}

impl<'a> Input<'a> {
    /// An integer that is all in its tag.
    #[inline]
    pub fn small_integer(&mut self) -> Option<u8> {
        let (&tag, rest) = self.rest.split_first()?;
        let small = tag::SMALL_INTEGERS.number(tag)?;
        self.rest = rest;
        Some(small as u8)
    }

    /// The tag and the payload of a number in a column.
    #[inline]
    pub fn column_number(&mut self) -> Option<(u8, &'a [u8])> {
        let (kind, bytes) = self.peek_column().filter(|(kind, _)| *kind != tag::BOOL)?;
        let payload = bytes.get(..tag::column_width(kind)?)?;
        self.rest = &self.rest[3..];
        Some((kind, payload))
    }

    /// The tag and the payload of a number of up to 64 bits that is stored at its own width.
    #[inline]
    pub fn wide_number(&mut self) -> Option<(u8, &'a [u8])> {
        let (&kind, rest) = self.rest.split_first()?;
        let (payload, rest) = rest.split_at_checked(tag::width(kind)?)?;
        self.rest = rest;
        Some((kind, payload))
    }
}
