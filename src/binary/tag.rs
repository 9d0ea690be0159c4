//! The byte in front of every value. docs/binary-format.md says what follows each.

pub const NULL: u8 = 0;
pub const BOOL: u8 = 1;
pub const U8: u8 = 2;
pub const I8: u8 = 3;
pub const I16: u8 = 4;
pub const U16: u8 = 5;
pub const I32: u8 = 6;
pub const U32: u8 = 7;
pub const I64: u8 = 8;
pub const U64: u8 = 9;
pub const F32: u8 = 10;
pub const F64: u8 = 11;
pub const DECIMAL: u8 = 12;
pub const CHAR: u8 = 13;
pub const STRING: u8 = 14;
pub const BYTES: u8 = 15;
pub const START_OBJECT: u8 = 16;
pub const END_OBJECT: u8 = 17;
pub const PROPERTY_NAME: u8 = 18;
pub const START_ARRAY: u8 = 19;
pub const END_ARRAY: u8 = 20;

pub const I128: u8 = 21;
pub const U128: u8 = 22;
pub const SOME: u8 = 23;
pub const ARRAY: u8 = 24;
pub const MAP: u8 = 25;
pub const RUN: u8 = 26;
pub const VARIANT: u8 = 27;
pub const ID: u8 = 28;
pub const REF: u8 = 29;
pub const FALSE: u8 = 30;
pub const TRUE: u8 = 31;

// 32, 34, 45 and 48 to 57 stay unused, since JSON text may begin with them.
pub const U24: u8 = 33;
pub const ROWS: u8 = 46;
pub const COLUMN: u8 = 47;

pub const DEFINE_NAME: u8 = 128;
pub const NAME: u8 = 129;
pub const DEFINE_RECORD: u8 = 130;
pub const RECORD: u8 = 131;
pub const DEFINE_STAMP: u8 = 132;
pub const STAMP: u8 = 133;
pub const F32_ZERO: u8 = 134;
pub const F64_AS_F32: u8 = 135;

// These exist only in documents that a load makes in memory, and are refused in any other.

/// Before a text: a JSON number, as it is spelled.
pub const LEXEME: u8 = 248;
/// Before a text, and then a `u32` that says where the caller's input has the same string.
pub const LENT_STRING: u8 = 249;
/// As [`LENT_STRING`], for bytes.
pub const LENT_BYTES: u8 = 250;
/// As [`START_ARRAY`], with four bytes that count those up to its end, or are 0.
pub const SIZED_ARRAY: u8 = 251;
/// The same for an object that has no reserved key.
pub const SIZED_OBJECT: u8 = 252;
/// The same for one that has.
pub const SIZED_ENVELOPE: u8 = 253;

/// Tags that hold a small number themselves.
#[derive(Clone, Copy)]
pub struct Short {
    pub first: u8,
    least: u8,
    pub count: u8,
    /// The tag that is followed by the number instead.
    pub long: u8,
}

pub const SMALL_INTEGERS: Short = Short { first: 64, least: 0, count: 64, long: U8 };
pub const STAMPS: Short = Short { first: 136, least: 1, count: 16, long: STAMP };
pub const ARRAYS: Short = Short { first: 152, least: 0, count: 8, long: ARRAY };
pub const RECORDS: Short = Short { first: 160, least: 1, count: 32, long: RECORD };
pub const NAMES: Short = Short { first: 192, least: 1, count: 24, long: NAME };
pub const STRINGS: Short = Short { first: 216, least: 0, count: 32, long: STRING };

impl Short {
    /// Whether `tag` is one of these, or their long form.
    #[inline]
    pub fn has(self, tag: u8) -> bool {
        tag == self.long || self.number(tag).is_some()
    }

    #[inline]
    pub fn tag(self, number: usize) -> Option<u8> {
        let offset = number.wrapping_sub(self.least.into());
        (offset < self.count.into()).then(|| self.first + offset as u8)
    }

    #[inline]
    pub const fn number(self, tag: u8) -> Option<usize> {
        let offset = tag.wrapping_sub(self.first);
        if offset < self.count { Some((offset + self.least) as usize) } else { None }
    }
}

/// An `f32` of an everyday size has its highest byte in its tag: these tags, from that byte upward.
const SHORT_FLOATS: [(u8, u8, u8); 2] = [(35, 44, 0x3d), (58, 63, 0xbe)];

/// For each tag, the highest byte of the float that it stands for, else 0.
pub static FLOAT_OF_TAG: [u8; 256] = float_tables().0;
/// The other way round, with [`F32`] for a byte that has no tag.
pub static TAG_OF_FLOAT: [u8; 256] = float_tables().1;

const fn float_tables() -> ([u8; 256], [u8; 256]) {
    let (mut bytes, mut tags, mut range) = ([0; 256], [F32; 256], 0);
    while range < SHORT_FLOATS.len() {
        let (mut tag, last, mut byte) = SHORT_FLOATS[range];
        while tag <= last {
            (bytes[tag as usize], tags[byte as usize]) = (byte, tag);
            (tag, byte) = (tag + 1, byte + 1);
        }
        range += 1;
    }
    (bytes, tags)
}

/// The most names, layouts or stamps that one document may number.
pub const MAX_TABLE: usize = 65_535;

pub const STAMP_WRAPS: u8 = 1;
pub const STAMP_NAMED: u8 = 2;

/// The payload size of a number that may stand in a run.
#[inline]
pub const fn width(tag: u8) -> Option<usize> {
    match tag {
        U8 | I8 => Some(1),
        U16 | I16 => Some(2),
        U32 | I32 | F32 => Some(4),
        U64 | I64 | F64 => Some(8),
        _ => None,
    }
}

/// The same for a column of a typed run.
#[inline]
pub const fn column_width(tag: u8) -> Option<usize> {
    match tag {
        BOOL => Some(1),
        U24 => Some(3),
        _ => width(tag),
    }
}

#[inline]
pub const fn is_integer(tag: u8) -> bool {
    matches!(tag, U8..=U64 | U24)
}

#[inline]
pub const fn is_signed(tag: u8) -> bool {
    matches!(tag, I8 | I16 | I32 | I64)
}

/// For each tag, the whole size of its value if the tag alone tells it, else 0.
pub static FIXED_SIZE: [u8; 256] = {
    let mut sizes = [0; 256];
    let mut index = 0;
    while index < sizes.len() {
        let tag = index as u8;
        sizes[index] = match (tag, width(tag), STRINGS.number(tag), SMALL_INTEGERS.number(tag)) {
            (_, Some(payload), ..) | (_, _, Some(payload), _) => 1 + payload as u8,
            (NULL | FALSE | TRUE | F32_ZERO, ..) | (.., Some(_)) => 1,
            (BOOL, ..) => 2,
            (U24, ..) => 4,
            _ if FLOAT_OF_TAG[index] != 0 => 4,
            (CHAR | F64_AS_F32, ..) => 5,
            (DECIMAL | I128 | U128, ..) => 17,
            _ => 0,
        };
        index += 1;
    }
    sizes
};
