//! Reading with links cut: wherever a type can do without a part that holds an unfinished pointer, that
//! part is left out. This is how a stand-in is made.

use super::view::Held;
use super::{EntryKey, Place, Reader};
use crate::binary::{Keys, Token, short_id, tag};
use crate::error::Result;
use crate::markers::{Id, Marker, may_spell_pointer};
use crate::stack::with_stack_for;

#[derive(Clone, Copy)]
pub(crate) struct Cut {
    /// 0 keeps every enum's variant. Later attempts try the variants in turn.
    pub attempt: u16,
    /// Whether the stand-in should do without the pointee with this id.
    pub is_unfinished: fn(&Reader<'_, '_>, &Id) -> Result<bool>,
}

impl Reader<'_, '_> {
    /// Passes the next value if it is to be left out, and returns whether it was.
    #[inline]
    pub(crate) fn cuts(&mut self) -> Result<bool> {
        let is_cut = self.load.is_cutting() && self.holds_unfinished()?;
        if is_cut { self.look_past().map(|()| true) } else { Ok(false) }
    }

    /// The same for a short list of nothing but references, which needs no search. Any other value stays.
    #[inline]
    pub(crate) fn cuts_links(&mut self) -> Result<bool> {
        let (Some(cut), Some((len, mut rest))) = (self.load.cut.get(), self.input.peek_short(tag::ARRAYS))
        else {
            return Ok(false);
        };
        let mut is_cut = false;
        for _ in 0..len {
            let Some((number, behind)) = short_id(rest).filter(|_| rest[0] == tag::REF) else {
                return Ok(false);
            };
            is_cut = is_cut || (cut.is_unfinished)(self, &Id::Number(number))?;
            rest = behind;
        }
        if is_cut {
            self.input.rest = rest;
        }
        Ok(is_cut)
    }

    pub(crate) fn holds_unfinished(&self) -> Result<bool> {
        let Some(cut) = self.load.cut.get() else { return Ok(false) };
        let view = match &self.place {
            Place::Next => return self.clone().search(cut),
            Place::View(view) => view,
            _ => return Ok(self.peek_text().is_some_and(may_spell_pointer) && self.is_at_key()),
        };
        let markers = self.markers_in(view)?;
        if let Some(id) = markers.reference.or(markers.id) {
            return (cut.is_unfinished)(self, &id);
        }
        for entry in view.left().map(std::cell::Cell::get) {
            let in_key = match entry.key {
                EntryKey::Other(offset) => self.at(offset).search(cut)?,
                key => self.key_text(key).is_some_and(may_spell_pointer),
            };
            if in_key || matches!(entry.value, Held::At(offset) if self.at(offset).search(cut)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Passes the next value, unless it finds an unfinished pointer in it.
    fn search(&mut self, cut: Cut) -> Result<bool> {
        if self.input.peek() < Some(tag::SIZED_ARRAY) && self.input.skip_at_once() {
            return Ok(false);
        }
        let (outer, token) = (self.depth, self.input.token()?);
        let found = match token {
            Token::Ref(id) => (cut.is_unfinished)(self, &Id::Number(id))?,
            // What a finished pointee holds is its own business.
            Token::Id(id) => {
                (cut.is_unfinished)(self, &Id::Number(id))? || self.look_past().map(|()| false)?
            }
            // Whatever lies deeper than this could not be read anyway.
            _ if self.depth.enter_option().is_err() => true,
            _ => with_stack_for(0, || self.search_contents(&token, cut))?,
        };
        self.depth = outer;
        Ok(found)
    }

    fn search_contents(&mut self, token: &Token<'_>, cut: Cut) -> Result<bool> {
        if let Some(mut keys) = Keys::of(token) {
            while let Some(key) = keys.next(&mut self.input)? {
                let is_unfinished = match key.map(|key| (key, Marker::of(key))) {
                    None => self.search(cut)?,
                    Some((_, Some(Marker::Id | Marker::Ref))) => match self.input.peek_token()?.id() {
                        Some(id) => (cut.is_unfinished)(self, &id)?,
                        None => false,
                    },
                    Some((key, _)) => may_spell_pointer(key),
                };
                if is_unfinished || self.search(cut)? {
                    return Ok(true);
                }
            }
            return Ok(false);
        }
        let is_open = matches!(token, Token::Array(None));
        let mut owed = token.contents();
        while owed > 0 || (is_open && !self.input.eat(tag::END_ARRAY)) {
            owed = owed.saturating_sub(1);
            if self.search(cut)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
