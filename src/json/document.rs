//! The state of one JSON text while it is read: position, limits, lookahead and errors.

use std::rc::Rc;

use serde::de::{self, DeserializeSeed};
use serde_json::de::StrRead;

use super::cursor::{Cursor, position_in, skip_space};
use super::de::Reader;
use super::errors::from_serde_json;
use super::{JsonSource, lookahead};
use crate::envelope::{Header, Id, Marker, Plain, Strip, Want};
use crate::error::{Error, Result};
use crate::graph;
use crate::index::Index;
use crate::limits::{Depth, Expansion};
use crate::options::Options;

/// What all the readers of one text share.
pub(super) struct Document<'de> {
    pub cursor: Cursor<'de>,
    /// Where the innermost serde_json parser began.
    base: usize,
    pub depth: Depth,
    expansion: Expansion,
    /// False spares plain documents all lookahead.
    pub has_markers: bool,
    /// Whether any string could spell a float, once a float has been asked for.
    has_non_finite: Option<bool>,
    pub dotnet: bool,
    pub reporting: bool,
    pub source_shared: bool,
    index: Option<Index>,
    /// Our error, while serde_json's stands in for it on the way out.
    failure: Option<Error>,
}

pub(super) type Parser<'de> = serde_json::Deserializer<StrRead<'de>>;

impl<'de> Document<'de> {
    #[inline]
    pub fn new(text: &'de str, options: &Options) -> Self {
        Self::assuming_markers(text, options, lookahead::may_hold_markers(text))
    }

    #[inline]
    pub fn assuming_markers(text: &'de str, options: &Options, has_markers: bool) -> Self {
        Self {
            cursor: Cursor::new(text, 0),
            base: 0,
            depth: Depth::new(options.max_depth),
            expansion: Expansion::new(text.len(), options),
            has_markers,
            has_non_finite: None,
            dotnet: options.dotnet,
            reporting: options.reporting,
            source_shared: false,
            index: None,
            failure: None,
        }
    }

    #[inline]
    fn parser(&self, offset: usize) -> Parser<'de> {
        let mut parser = Parser::from_str(self.cursor.text().get(offset..).unwrap_or_default());
        parser.disable_recursion_limit();
        parser
    }

    #[inline]
    pub fn read_all<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let mut parser = self.parser(0);
        let value = seed.deserialize(Reader::new(&mut parser, self)).map_err(|error| self.explain(error))?;
        self.ours(parser.end())?;
        Ok(value)
    }

    /// Reads the value at `offset` with a parser of its own.
    pub fn jump<T>(
        &mut self,
        offset: usize,
        read: impl FnOnce(Reader<'_, 'de, &mut Parser<'de>>) -> Result<T>,
    ) -> Result<T> {
        let mut parser = self.parser(offset);
        let outer = (self.cursor, self.base, self.depth);
        (self.cursor, self.base) = (Cursor::new(self.cursor.text(), offset), offset);
        let value = read(Reader::new(&mut parser, self)).map_err(|error| self.locate(error));
        (self.cursor, self.base, self.depth) = outer;
        value
    }

    #[cold]
    fn explain(&mut self, error: Error) -> Error {
        let copied = self.index.is_some() || self.source_shared;
        self.locate(if copied { error.among_references() } else { error })
    }

    #[cold]
    pub fn locate(&mut self, error: Error) -> Error {
        error.at(|| position_in(self.cursor.text(), self.cursor.last_offset()))
    }

    /// Passes a result out through serde_json.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn theirs<T, E: de::Error>(&mut self, result: Result<T>) -> Result<T, E> {
        result.map_err(|error| self.hide(error))
    }

    #[cold]
    fn hide<E: de::Error>(&mut self, error: Error) -> E {
        self.failure = Some(self.locate(error));
        // With a position of its own, serde_json does not scan the text for one at every level.
        E::custom("failed at line 1 column 1")
    }

    /// Takes a result back from serde_json.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn ours<T, E: de::Error>(&mut self, result: Result<T, E>) -> Result<T> {
        result.map_err(|error| self.recover(&error))
    }

    #[cold]
    fn recover(&mut self, error: &dyn std::fmt::Display) -> Error {
        let error =
            self.failure.take().unwrap_or_else(|| from_serde_json(error, self.cursor.text(), self.base));
        self.locate(error)
    }

    pub fn share_source(&mut self) {
        if !std::mem::replace(&mut self.source_shared, true) {
            graph::offer_source(|| Rc::new(JsonSource(self.cursor.text().into())));
        }
    }

    fn index(&mut self) -> &Index {
        self.index.get_or_insert_with(|| lookahead::index(self.cursor.text()))
    }

    pub fn header(&mut self, want: Want) -> Header {
        match self.cursor.ahead() {
            [b'{', ..] if self.has_markers => {}
            ahead => return Header { null: ahead.starts_with(b"null"), ..Header::default() },
        }
        let start = self.cursor.next_offset();
        let leading = lookahead::leading(self.cursor.text(), start);
        if leading.complete || leading.header.satisfies(want) {
            leading.header
        } else {
            self.index().header(start)
        }
    }

    /// Where the data lies that a type with no envelope should see, if not right here.
    #[inline]
    pub fn detour(&mut self, how: Plain, strip: Strip) -> Result<Option<usize>> {
        if self.has_markers && lookahead::may_lead_with_marker(self.cursor.ahead()) {
            self.detour_target(how, strip)
        } else {
            Ok(None)
        }
    }

    fn detour_target(&mut self, how: Plain, strip: Strip) -> Result<Option<usize>> {
        let (text, start) = (self.cursor.text(), self.cursor.next_offset());
        let leading = lookahead::leading(text, start);
        let (mut header, fields) = (leading.header, strip.fields.unwrap_or_default());
        if leading.payload.is_some() && !header.unwrapped(how, fields) {
            header = self.index().header(start);
        }
        let header = strip.remaining(header);
        let Some(id) = header.copied(how, fields) else {
            return Ok(leading.payload.filter(|_| header.unwrapped(how, fields)));
        };
        self.definition(id, leading.complete)
    }

    /// The offset of the definition of `id`, charged as a copy. An id that is not a number counts
    /// only if it is `alone` in its object and is defined.
    pub fn definition(&mut self, id: &Id, alone: bool) -> Result<Option<usize>> {
        if !id.is_numeric() && !alone {
            return Ok(None);
        }
        let Some(target) = self.index().definition(id)? else {
            return if id.is_numeric() { Err(id.undefined()) } else { Ok(None) };
        };
        let end = lookahead::value_end(self.cursor.text(), target).unwrap_or(self.cursor.text().len());
        self.expansion.spend(end - target)?;
        Ok(Some(target))
    }

    /// Whether the next value must be a number if it is to be a float. Only so can serde_json be
    /// asked for one, since it would refuse `"NaN"` for good.
    #[inline]
    pub fn at_bare_float(&mut self) -> bool {
        let text = self.cursor.text();
        let unseen = !self.cursor.is_current()
            && !*self.has_non_finite.get_or_insert_with(|| lookahead::may_hold_non_finite(text));
        unseen || self.cursor.ahead().first() != Some(&b'"')
    }

    #[inline]
    pub fn at_some(&mut self) -> bool {
        let first_marker = |document: &mut Self| {
            let (text, start) = (document.cursor.text(), document.cursor.next_offset());
            lookahead::marker_at(text, skip_space(text.as_bytes(), start + 1))
        };
        self.has_markers
            && lookahead::may_lead_with_marker(self.cursor.ahead())
            && matches!(first_marker(self), Some((Marker::Some, _)))
    }
}
