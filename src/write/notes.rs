//! What the check of a save must know about a document, beyond its bytes.

use std::ops::Range;

use super::Writer;
use crate::binary::{runs, tag};
use crate::error::Result;
use crate::event::Event;
use crate::value::DYNAMIC;

/// Something about the value that starts at an offset.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Note {
    /// The user's own code reads it, and may change it at will.
    Opaque,
    /// Its numbers may load with another width.
    Dynamic,
    /// It is this variant of an untagged enum, counted from 1. Several notes at one offset add up.
    Untagged(u32),
    /// It is a string that names a variant.
    Variant,
    /// It is an `f64`, though its tag serves both widths.
    WideZero,
    /// It is a pointee whose id is not stored.
    Pointee(u32),
    /// It is a field that is read under another name, so a changed scalar in it is a loss.
    Misnamed,
    /// It is the key of a flattened map, which has the same bytes as a field of that name.
    MapKey,
}

/// In the order of their offsets.
pub(crate) type Notes = Vec<(usize, Note)>;

// Notes pass through serde's own serializers as newtypes with these names.
const OPAQUE: &str = "\0opaque";
const UNTAGGED: &str = "\0untagged";
const MISNAMED: &str = "\0misnamed";
const MAP_KEY: &str = "\0key";

impl Note {
    pub(super) fn named(name: &str) -> Option<Self> {
        match name {
            OPAQUE => Some(Self::Opaque),
            UNTAGGED => Some(Self::Untagged(1)),
            MISNAMED => Some(Self::Misnamed),
            MAP_KEY => Some(Self::MapKey),
            DYNAMIC => Some(Self::Dynamic),
            _ => None,
        }
    }
}

impl Writer {
    /// Notes something about the next value.
    #[inline]
    pub(crate) fn note(&mut self, note: Note) -> Result<()> {
        if self.state.session.takes_notes { self.keep_note(note) } else { Ok(()) }
    }

    /// Says that the next value is the variant at `index` of an untagged enum.
    #[inline]
    pub fn untagged(&mut self, index: u32) -> Result<()> {
        self.note(Note::Untagged(index + 1))
    }

    /// Says that the user's own code reads the next value.
    #[inline]
    pub fn opaque(&mut self) -> Result<()> {
        self.note(Note::Opaque)
    }

    /// Says that the next value is a field that is read under another name.
    pub fn misnamed(&mut self) -> Result<()> {
        self.note(Note::Misnamed)
    }

    pub(super) fn keep_note(&mut self, note: Note) -> Result<()> {
        if self.has_sink() {
            return match note {
                Note::Opaque => self.emit(Event::Newtype(OPAQUE)),
                Note::Misnamed => self.emit(Event::Newtype(MISNAMED)),
                Note::MapKey => self.emit(Event::Newtype(MAP_KEY)),
                Note::Dynamic => self.emit(Event::Newtype(DYNAMIC)),
                Note::Untagged(count) => (0..count).try_for_each(|_| self.emit(Event::Newtype(UNTAGGED))),
                Note::Variant | Note::WideZero | Note::Pointee(_) => Ok(()),
            };
        }
        // A flattened value has no place of its own, so the note is on the object that takes it in.
        let offset = match self.state.objects.last() {
            Some(object) if self.out.is_suspended() => object.start,
            _ => self.out.len(),
        };
        let notes = &mut self.state.notes;
        let later = notes.iter().rev().take_while(|(at, _)| *at > offset).count();
        notes.insert(notes.len() - later, (offset, note));
        Ok(())
    }

    /// Puts `bytes` in place of those in `range`. Notes move with what follows.
    pub(super) fn replace(&mut self, range: Range<usize>, bytes: &[u8]) {
        for (offset, _) in self.state.notes.iter_mut().rev().take_while(|(offset, _)| *offset > range.start) {
            *offset = *offset + bytes.len() - range.len();
        }
        self.out.replace(range, bytes);
    }

    /// Turns the array at `start`, whose `len` elements lie at `body`, into a run if that loses nothing.
    /// Notes move with their elements.
    pub(super) fn repack(&mut self, start: usize, body: usize, len: usize) -> bool {
        let (is_compact, out, notes) = (self.is_compact(), &mut self.out, &mut self.state.notes);
        let inside = notes.partition_point(|(offset, _)| *offset <= start);
        let mut indices = Vec::new();
        let (mut element, mut index) = (body, 0);
        for (offset, _) in &notes[inside..] {
            while element < *offset {
                match out.byte_at(element).map(|tag| tag::FIXED_SIZE[usize::from(tag)]) {
                    Some(size @ 1..) => (element, index) = (element + usize::from(size), index + 1),
                    _ => return false,
                }
            }
            indices.push(index);
        }
        if !runs::repack(out, start, body, len, is_compact) {
            return false;
        }
        let width = out.byte_at(start + 1).and_then(tag::width).unwrap_or(0);
        for ((offset, _), index) in notes[inside..].iter_mut().zip(indices) {
            *offset = out.len() - (len - index) * width;
        }
        true
    }
}
