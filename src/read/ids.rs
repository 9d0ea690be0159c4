//! A table by id, in which the ids that our writer gives out are their own places.

use std::ops::{Index, IndexMut};

use foldhash::HashMap;

use crate::markers::Id;

/// Where an entry lies. The places of ids that are not small numbers count down from the highest.
pub(crate) type IdPlace = u32;

/// Numbered entries are added this many at a time, so that none is moved and little room is spare.
const CHUNK: usize = 64;

#[derive(Default)]
pub(crate) struct IdTable<T> {
    chunks: Vec<Box<[T; CHUNK]>>,
    /// Numbers from here on are treated as names, which keeps the array in proportion to the document.
    limit: u32,
    named: Vec<(Id, T)>,
    places: HashMap<Id, IdPlace>,
}

impl<T: Default> IdTable<T> {
    /// A table for a document of `len` bytes.
    pub fn for_document(len: usize) -> Self {
        Self { limit: (len / 8 + 1).min(1 << 30).next_multiple_of(CHUNK) as u32, ..Self::default() }
    }

    /// An empty table for the same document.
    pub fn empty_like<U: Default>(&self) -> IdTable<U> {
        IdTable { limit: self.limit, ..IdTable::default() }
    }

    /// The entry of a small number, with no search.
    #[inline]
    pub fn numbered(&self, number: u64) -> Option<&T> {
        let number = usize::try_from(number).ok()?;
        Some(&self.chunks.get(number / CHUNK)?[number % CHUNK])
    }

    /// An id that has never been placed may have a default entry all the same.
    #[inline]
    pub fn find(&self, id: &Id) -> Option<IdPlace> {
        match *id {
            Id::Number(number) if self.numbered(number).is_some() => Some(number as IdPlace),
            _ => self.places.get(id).copied(),
        }
    }

    /// The place of `id`, which gets a default entry if it has none.
    #[inline]
    pub fn place(&mut self, id: &Id) -> IdPlace {
        match id {
            Id::Number(number) => self.place_number(*number),
            Id::Text(_) => self.place_name(id),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn place_number(&mut self, number: u64) -> IdPlace {
        if self.numbered(number).is_none() {
            return self.place_beyond(number);
        }
        number as IdPlace
    }

    #[inline(never)]
    fn place_beyond(&mut self, number: u64) -> IdPlace {
        if number >= self.limit.into() {
            return self.place_name(&Id::Number(number));
        }
        self.chunks
            .resize_with(number as usize / CHUNK + 1, || Box::new(std::array::from_fn(|_| T::default())));
        number as IdPlace
    }

    #[inline(never)]
    fn place_name(&mut self, id: &Id) -> IdPlace {
        self.find(id).unwrap_or_else(|| {
            let place = self.add_unlisted(id.clone(), T::default());
            self.places.insert(id.clone(), place);
            place
        })
    }

    /// Adds an entry that no search finds.
    pub fn add_unlisted(&mut self, id: Id, entry: T) -> IdPlace {
        let place = !(self.named.len() as IdPlace);
        self.named.push((id, entry));
        place
    }

    pub fn id_at(&self, place: IdPlace) -> Id {
        if place < self.limit { Id::Number(place.into()) } else { self.named[!place as usize].0.clone() }
    }
}

impl<T: Default> Index<IdPlace> for IdTable<T> {
    type Output = T;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn index(&self, place: IdPlace) -> &T {
        self.numbered(place.into()).unwrap_or_else(|| &self.named[!place as usize].1)
    }
}

impl<T: Default> IndexMut<IdPlace> for IdTable<T> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn index_mut(&mut self, place: IdPlace) -> &mut T {
        match self.chunks.get_mut(place as usize / CHUNK) {
            Some(chunk) => &mut chunk[place as usize % CHUNK],
            None => &mut self.named[!place as usize].1,
        }
    }
}
