//! What the printer keeps of the arrays, objects and entries that it has begun.

use crate::event::Omit;
use crate::markers::KeyPlan;

/// An open array or object, or the whole text. It is one byte of flags, since the processor stalls when it moves a
/// struct of which it has just changed a part.
#[derive(Clone, Copy)]
pub(super) struct Frame(pub u8);

impl Frame {
    pub const ROOT: u8 = 0;
    pub const ARRAY: u8 = 1;
    pub const OBJECT: u8 = 1 << 1;
    /// One of serde_json's types that only pose as structs, and hold JSON text.
    pub const RAW: u8 = 1 << 2;
    /// It lies in the object of its variant, which ends with it.
    pub const IN_VARIANT: u8 = 1 << 3;
    pub const FILLED: u8 = 1 << 4;
    /// Its current entry may have to be changed or left out when it has been printed.
    pub const WATCHING: u8 = 1 << 5;

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is(self, flag: u8) -> bool {
        self.0 & flag != 0
    }

    #[inline]
    pub fn closing_bracket(self) -> u8 {
        if self.is(Self::ARRAY) { b']' } else { b'}' }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn set(&mut self, flag: u8, is_set: bool) {
        self.0 = if is_set { self.0 | flag } else { self.0 & !flag };
    }
}

/// An entry of an object, which may have to be changed or left out once its value is known.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    /// Where it starts, with its comma; and where its key and its value do.
    pub start: usize,
    pub key_at: usize,
    pub value_at: usize,
    pub is_first: bool,
    pub is_in_key: bool,
    pub plan: KeyPlan,
    pub omit: Omit,
}

impl Entry {
    pub const PLAIN: Self = Self {
        start: 0,
        key_at: 0,
        value_at: 0,
        is_first: false,
        is_in_key: false,
        plan: KeyPlan::Plain,
        omit: Omit::Never,
    };
}
