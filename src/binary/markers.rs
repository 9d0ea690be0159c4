//! The binary deserializer's side of the envelope [`protocol`].

use std::any::TypeId;
use std::rc::Rc;

use serde::de::value::{BorrowedStrDeserializer, U64Deserializer};
use serde::de::{DeserializeSeed, MapAccess, Visitor};

use super::de::{Inside, Reader};
use super::detour::Detour;
use super::input::{Input, StampOwner};
use super::lookahead::{self, Keys};
use super::source::BinarySource;
use super::token::{StoredStamp, Token};
use super::{direct, tag};
use crate::envelope::protocol::{self, Request};
use crate::envelope::{Header, Id, Layer, Marker, Stamp, Strip, Want};
use crate::error::{Error, Result};
use crate::graph;
use crate::index::Index;
use crate::limits::Depth;
use crate::session::{self, Place};

/// What is left to do once the value that a request led to has been read.
struct WayOut {
    detour: Detour,
    /// The offset of a layer of markers that was taken off.
    layer_at: Option<usize>,
    /// The rest of the object that the value lay in.
    later_keys: Option<Keys>,
}

/// A stamp and what it encloses, for [`protocol::read_stamp`].
struct Stamped<'a, 'de> {
    de: &'a mut Reader<'de>,
    name: Option<&'de str>,
    version: Option<u64>,
}

impl<'de> MapAccess<'de> for Stamped<'_, 'de> {
    type Error = Error;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
        match self.name.take() {
            Some(name) => seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some),
            None => self.version.map(|version| seed.deserialize(U64Deserializer::new(version))).transpose(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        seed.deserialize(&mut *self.de)
    }
}

impl<'de> Reader<'de> {
    /// Lets the graph code read the document again. Costs a copy, so only once a pointer shows.
    #[inline]
    pub(super) fn share_source(&mut self) {
        if !std::mem::replace(&mut self.source_shared, true) {
            graph::offer_source(|| Rc::new(BinarySource::new(self.document())));
        }
    }

    fn document(&self) -> &'de [u8] {
        let mut input = Input::new(self.input.whole);
        let ends_early = self.may_be_followed && input.skip().is_ok();
        if ends_early { &input.whole[..input.offset()] } else { input.whole }
    }

    pub(super) fn index(&mut self) -> Result<&Index> {
        let index = match self.index.take() {
            Some(index) => index,
            None => {
                let here = self.input.offset();
                self.input.seek(0);
                let index = lookahead::index(&mut self.input)
                    .map_err(|error| error.at_offset(self.input.offset()))?;
                self.input.seek(here);
                Box::new(index)
            }
        };
        Ok(self.index.insert(index))
    }

    /// The markers that an envelope has already taken from the object at `offset`.
    #[inline]
    pub(super) fn strip_at(&self, offset: usize) -> Strip {
        Strip::entered(self.entered.filter(|(at, _)| *at == offset).map(|(_, layer)| layer))
    }

    /// The next value's markers, in whichever way they are stored.
    pub(super) fn header(&mut self, want: Want) -> Result<Header> {
        let start = self.input.rest;
        let mut header = Header::default();
        let mut token = self.input.peek_token()?;
        if let Token::Id(id) = token {
            header.id = Some(Id::Number(id));
            self.input.token()?;
            token = self.input.peek_token()?;
        }
        match token {
            Token::Null => header.null = header.id.is_none(),
            Token::Ref(id) if header.id.is_none() => header.reference = Some(Id::Number(id)),
            Token::Stamp(stamp) => {
                self.input.token()?;
                (header.type_name, header.version) = (stamp.name.map(Into::into), stamp.version);
                header.wrapped = stamp.wraps || !self.input.at_fields();
            }
            _ if header.id.is_some() && want == Want::Id => {}
            Token::Map(_) | Token::Record { .. } => {
                let (offset, mut named) = (self.input.offset(), Header::default());
                if lookahead::leading(&mut self.input, &mut named)? && !named.satisfies(want) {
                    named = self.index()?.header(offset);
                }
                named = self.strip_at(offset).remaining(named);
                header = Header { id: header.id.or(named.id.take()), ..named };
            }
            _ => {}
        }
        self.input.rest = start;
        Ok(header)
    }

    #[inline(never)]
    fn answer_peek(&mut self, want: Want) -> Result<()> {
        let header = self.header(want)?;
        if want == Want::Id {
            self.share_source();
        }
        protocol::answer(header, self.place(0));
        Ok(())
    }

    #[inline]
    fn place(&self, id: u64) -> Place {
        Place { id, offset: Some(self.input.offset()), level: self.depth.level(), keyed: false }
    }

    /// Takes one layer's prefixes. Returns the marker to unwrap, if the layer is stored by name.
    fn take_layer(&mut self, layer: Layer) -> Result<Option<Marker>> {
        if let Token::Id(_) = self.input.peek_token()? {
            self.input.token()?;
            self.depth.enter_pointee()?;
            if layer == Layer::Pointer {
                return Ok(None);
            }
        }
        if let (Layer::Type, Token::Stamp(stamp)) = (layer, self.input.peek_token()?) {
            self.input.token()?;
            return if stamp.wraps || !self.input.at_fields() {
                self.depth.wrap().map(|()| None)
            } else {
                Ok(None)
            };
        }
        let header = self.header(layer.want())?;
        let payload = header.payload(layer);
        if payload.is_none() {
            self.entered = Some((self.input.offset(), layer));
        }
        Ok(payload)
    }

    /// After the graph code gave up on the outermost definition, moves past it all the same.
    #[cold]
    fn resync(&mut self, start: usize) {
        if graph::is_retrying() {
            self.input.seek(start);
            // If the bytes are bad, the retry reads them too and says so.
            _ = self.input.skip();
        }
    }

    /// Whether the next stamp is exactly that of the marked type asking, and if so takes it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn eat_stamp(&mut self, text: &'static str, visitor: TypeId) -> bool {
        if let Some((_, owner, rest)) = self.numbered_stamp()
            && owner.at_same_version == Some(visitor)
        {
            self.input.rest = rest;
            return true;
        }
        self.numbered_stamp().is_none_or(|(_, owner, _)| owner.at_other_version != Some(visitor))
            && self.compare_stamp(text, visitor)
    }

    #[inline(never)]
    fn compare_stamp(&mut self, text: &'static str, visitor: TypeId) -> bool {
        let (start, number) = (self.input.rest, self.input.peek_short(tag::STAMPS));
        if let Ok(Token::Stamp(stored)) = self.input.token()
            && stored.wraps == Stamp::wraps(text)
            && let ours = Stamp::parse(text)
            && ours.owns(stored.name)
        {
            let same = stored.version.unwrap_or(1) == u64::from(ours.version);
            if let Some((number, _)) = number {
                let owner = &mut self.input.stamps[number - 1].1;
                *if same { &mut owner.at_same_version } else { &mut owner.at_other_version } = Some(visitor);
            }
            if same {
                return true;
            }
        }
        self.input.rest = start;
        false
    }

    /// The next stamp and the input behind it, if it is in the table.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn numbered_stamp(&self) -> Option<(&StoredStamp<'de>, &StampOwner, &'de [u8])> {
        let (number, rest) = self.input.peek_short(tag::STAMPS)?;
        self.input.stamps.get(number.wrapping_sub(1)).map(|(stamp, owner)| (stamp, owner, rest))
    }

    /// Takes the next stamp if `request` wants to be shown it, and says whether it is a wrapper.
    #[inline]
    fn shown_stamp(&mut self, request: Request, visitor: TypeId) -> Option<StoredStamp<'de>> {
        let (stamp, owner, rest) = self.numbered_stamp()?;
        match request {
            Request::Stamp if owner.at_other_version == Some(visitor) => {}
            Request::Object if stamp.name.is_some() => {}
            _ => return None,
        }
        let stamp = *stamp;
        self.input.rest = rest;
        Some(StoredStamp { wraps: stamp.wraps || !self.input.at_fields(), ..stamp })
    }

    /// Takes the tag of a reference or a definition, and tells the graph code its place.
    #[inline]
    fn take_pointer(&mut self) -> Result<u64> {
        self.share_source();
        let mut place = self.place(0);
        self.input.take(1)?;
        place.id = self.input.varint()?;
        session::current(|current| current.place.set(place));
        Ok(place.id)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn serve<V: Visitor<'de>>(
        &mut self,
        request: Request,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        match request {
            Request::Stamp if self.eat_stamp(name, typeid::of::<V>()) => {
                visitor.visit_newtype_struct(&mut *self.wrapped_if(Stamp::wraps(name))?.de)
            }
            Request::Pointer if self.input.peek() == Some(tag::REF) => {
                visitor.visit_u64(self.take_pointer()?)
            }
            Request::Pointer if self.input.peek() == Some(tag::ID) => {
                let start = self.offset();
                self.take_pointer()?;
                let read = visitor.visit_newtype_struct(&mut *self.inside(Depth::enter_pointee)?.de);
                if read.is_err() {
                    self.resync(start);
                }
                read
            }
            _ => self.serve_otherwise(request, visitor),
        }
    }

    /// Apart from [`Self::serve`], which is compiled anew for each field that asks.
    #[inline(never)]
    fn serve_otherwise<V: Visitor<'de>>(&mut self, request: Request, visitor: V) -> Result<V::Value> {
        match request {
            Request::Direct => {
                direct::read(self)?;
                visitor.visit_unit()
            }
            Request::Level | Request::Scope => {
                protocol::note_level(self.depth.level());
                visitor.visit_newtype_struct(self)
            }
            _ => match self.shown_stamp(request, typeid::of::<V>()) {
                Some(StoredStamp { name, version, wraps }) => {
                    let name = Some(name.unwrap_or_default());
                    visitor.visit_map(Stamped { de: self.wrapped_if(wraps)?.de, name, version })
                }
                None => self.look(request, visitor),
            },
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn wrapped_if(&mut self, wraps: bool) -> Result<Inside<'_, 'de>> {
        self.inside(|depth| if wraps { depth.wrap() } else { Ok(()) })
    }

    /// Serves the requests that end in `visit_some`.
    #[inline(never)]
    fn look<V: Visitor<'de>>(&mut self, request: Request, visitor: V) -> Result<V::Value> {
        let way_out = self.go_in(request)?;
        let read = visitor.visit_some(&mut *self);
        self.go_out(way_out, read.is_ok())?;
        read
    }

    fn go_in(&mut self, request: Request) -> Result<WayOut> {
        let mut way_out = WayOut { detour: self.here(), layer_at: None, later_keys: None };
        match request {
            Request::Enter(layer) => {
                way_out.layer_at = Some(self.offset());
                if let Some(marker) = self.take_layer(layer)? {
                    way_out.later_keys = Some(self.unwrap(marker)?);
                }
            }
            Request::Follow => way_out.detour = self.follow()?,
            Request::Peek(want) => self.answer_peek(want)?,
            Request::Pointer => self.answer_peek(Want::Id)?,
            Request::Object => self.answer_peek(Want::Type)?,
            _ => self.answer_peek(Want::Owner)?,
        }
        Ok(way_out)
    }

    fn go_out(&mut self, way_out: WayOut, succeeded: bool) -> Result<()> {
        if let Some(keys) = way_out.later_keys.filter(|_| succeeded) {
            self.skip_entries(keys, None)?;
        }
        self.come_back(way_out.detour);
        if let Some(start) = way_out.layer_at {
            self.entered = None;
            if !succeeded {
                self.resync(start);
            }
        }
        Ok(())
    }

    /// Goes to the value under `marker` in the next object, and gives the keys that follow it.
    fn unwrap(&mut self, marker: Marker) -> Result<Keys> {
        let keys = Keys::of(&self.input.token()?).unwrap_or(Keys::Counted(0));
        self.depth.enter_object()?;
        self.skip_entries(keys, Some(marker))
    }

    /// Passes entries up to the value of `wanted`, or else to their end.
    fn skip_entries(&mut self, mut keys: Keys, wanted: Option<Marker>) -> Result<Keys> {
        while let Some(key) = keys.next(&mut self.input)? {
            match key.map(Marker::of) {
                None => self.input.skip()?,
                Some(Some(marker)) if wanted.is_some() => {
                    self.depth.meet(marker)?;
                    if wanted == Some(marker) {
                        return Ok(keys);
                    }
                }
                Some(_) => {}
            }
            self.input.skip()?;
        }
        wanted.map_or(Ok(keys), |marker| Err(serde::de::Error::missing_field(marker.name())))
    }

    /// Reads `{"$some": ...}`, as the token writer spells a `Some`.
    #[cold]
    pub(super) fn named_some<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let way_out =
            WayOut { detour: self.here(), layer_at: None, later_keys: Some(self.unwrap(Marker::Some)?) };
        let read = visitor.visit_some(&mut *self);
        self.go_out(way_out, read.is_ok())?;
        read
    }
}
