//! Reading data that lies under markers, or at the definition that a reference names.

use super::de::Reader;
use super::lookahead;
use super::token::Token;
use crate::envelope::{Header, Id, Plain, Want};
use crate::error::Result;
use crate::limits::Depth;

/// How to come back from reading data that lies elsewhere or under markers.
#[derive(Clone, Copy)]
pub(super) struct Detour {
    depth: Depth,
    resume_at: Option<usize>,
}

impl<'de> Reader<'de> {
    /// Goes to the data that a type with no envelope should see: past prefixes, under `$value`,
    /// or at the definition that a reference names.
    #[inline(never)]
    pub(super) fn detour(&mut self, how: Plain, fields: &[&str]) -> Result<Detour> {
        let mut detour = self.here();
        loop {
            let start = self.input.offset();
            let target = match self.input.token()? {
                Token::Id(_) => {
                    self.depth.enter_pointee()?;
                    continue;
                }
                Token::Stamp(_) => continue,
                Token::Ref(id) => Some(self.definition(&Id::Number(id))?),
                Token::Map(_) | Token::Record { .. } => self.named_target(start, how, fields)?,
                _ => None,
            };
            self.input.seek(start);
            let Some(target) = target else { return Ok(detour) };
            if detour.resume_at.is_none() {
                self.input.skip()?;
                detour.resume_at = Some(self.input.offset());
            }
            self.depth.wrap()?;
            self.input.seek(target);
        }
    }

    /// Takes the stamp of the next value, or of the one that it refers to, if it says anything that
    /// data with no stamp would not.
    pub(super) fn find_stamp(&mut self) -> Result<Option<(Token<'de>, Detour)>> {
        let (start, mut way_back) = (self.input.offset(), self.here());
        if let Token::Ref(_) = self.input.peek_token()? {
            way_back = self.follow()?;
        }
        if let Token::Id(_) = self.input.peek_token()? {
            self.input.token()?;
            self.depth.enter_pointee()?;
        }
        if let Token::Stamp(stamp) = self.input.token()?
            && (stamp.wraps || stamp.version > Some(1))
        {
            return Ok(Some((Token::Stamp(stamp), way_back)));
        }
        self.come_back(Detour { resume_at: Some(start), ..way_back });
        Ok(None)
    }

    pub(super) fn follow(&mut self) -> Result<Detour> {
        let header = self.header(Want::Version)?;
        self.input.skip()?;
        let detour = Detour { depth: self.depth, resume_at: Some(self.input.offset()) };
        let target = self.definition(header.followed()?)?;
        self.input.seek(target);
        self.depth.wrap().map(|()| detour)
    }

    /// The offset of the definition of `id`, charged as a copy.
    fn definition(&mut self, id: &Id) -> Result<usize> {
        let target = self.index()?.definition(id)?.ok_or_else(|| id.undefined())?;
        self.input.seek(target);
        self.input.skip()?;
        self.expansion.spend(self.input.offset() - target)?;
        Ok(target)
    }

    fn named_target(&mut self, start: usize, how: Plain, fields: &[&str]) -> Result<Option<usize>> {
        self.input.seek(start);
        let mut header = Header::default();
        lookahead::leading(&mut self.input, &mut header)?;
        let header = self.strip_at(start).remaining(header);
        match header.copied(how, fields) {
            Some(id) if id.is_numeric() => self.definition(id).map(Some),
            _ => Ok(header.unwrapped(how, fields).then(|| self.input.offset())),
        }
    }

    /// The way back when no detour is made.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn here(&self) -> Detour {
        Detour { depth: self.depth, resume_at: None }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn come_back(&mut self, detour: Detour) {
        self.depth = detour.depth;
        if let Some(offset) = detour.resume_at {
            self.input.seek(offset);
        }
    }
}
