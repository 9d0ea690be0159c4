//! Telling an `Entity` from a `u64`. Suspects are given bits that no entity has, and are loaded: a real `u64` takes
//! them, and an `Entity` raises its error.
//!
//! A type that checks its number raises an error too, which ends the load before the suspects behind it. So unless
//! all of them pass together, they are tried [place](super::places) by place.

use std::cell::OnceCell;

use bevy_ecs::entity::Entity;
use bevy_platform::collections::HashSet;
use scylla_ser::binary::Outline;
use scylla_ser::erased::count_errors;
use scylla_ser::file::Snapshot;
use scylla_ser::{Error, Format, Result, Settings};
use serde::Deserialize;
use serde::de::value::{BytesDeserializer, U64Deserializer};

use super::part::Part;
use super::places::{Blank, Tree};
use super::tally::Tally;
use super::{ambiguous, set_u64_at, u64_at, unvisited};
use crate::context::Context;
use crate::panics::without_panic;

/// From the panic of `Entity::from_bits`, which adapters call.
const INVALID_BITS: &str = "invalid bits as an entity";

/// One part in binary. A suspect is the offset of a `u64` in it.
pub(super) struct Trial<'a, 'p> {
    part: &'a Part<'p>,
    settings: Settings,
    bytes: Vec<u8>,
    offsets: Vec<usize>,
    unchanged: OnceCell<Outcome>,
}

/// What the suspects are replaced with.
#[derive(Clone, Copy)]
enum Bits {
    /// No entity has these. They suit a `usize` of 32 bits, and make no type allocate.
    Zero,
    /// No entity has these either. They suit a `NonZeroU64`, and keep keys distinct.
    Distinct,
    /// Every `Entity` takes these.
    NextGeneration,
}

/// How a load has gone.
struct Outcome {
    /// The path at which an `Entity` has ended the load by refusing its bits.
    ended_by_entity: Option<String>,
    /// How often an `Entity` has refused its bits, also where an untagged enum or an adapter has swallowed that.
    refusals: usize,
    /// Whether the load has succeeded, and its value is stored with the same `u64`s.
    is_faithful: bool,
    /// How many entities `map_entities` visits in its value.
    links: usize,
}

impl<'a, 'p> Trial<'a, 'p> {
    /// A part that cannot be serialized has no trial, since the save's own check refuses it.
    pub fn of(part: &'a Part<'p>, context: &Context) -> Option<Self> {
        let settings = context.wide_settings().drop_outside_links(true);
        let bytes = part.values.to_bytes(&settings).ok()?;
        let offsets = Outline::of(&bytes).ok()?.u64_offsets;
        Some(Self { part, settings, bytes, offsets, unchanged: OnceCell::new() })
    }

    /// Every `u64` of the part.
    pub fn numbers(&self) -> impl Iterator<Item = u64> {
        self.offsets.iter().map(|offset| u64_at(&self.bytes, *offset))
    }

    /// Fails if an unvisited `u64` that has the bits of one of the world's entities is an `Entity`, or may have been.
    /// A plain number hardly ever has such bits, so these need less proof than the others.
    pub fn check_issued(&self, is_issued: impl Fn(u64) -> bool) -> Result<()> {
        let suspects = self.suspects(is_issued);
        let tree = self.tree(&suspects);
        for place in tree.places() {
            let outcome = self.load_with(&place, Bits::Distinct)?;
            if !self.is_plain(&outcome) {
                // An adapter may answer wrong bits in a way of its own, and is then known by what it takes.
                let valid = self.load_with(&place, Bits::NextGeneration)?;
                if (self.is_refused_by_entity(&outcome) || valid.is_faithful) && !self.has_new_links(&valid) {
                    return Err(self.unvisited(""));
                }
            }
            if self.has_several_readers(&tree, place[0]) {
                return Err(ambiguous(&self.part.name));
            }
        }
        Ok(())
    }

    /// Fails if one of these unvisited `u64`s is certainly an `Entity`. Most of them are plain numbers, so a doubt must
    /// not cost a player the save.
    pub fn check_others(&self, is_suspect: impl Fn(u64) -> bool) -> Result<()> {
        let suspects = self.suspects(is_suspect);
        if suspects.is_empty() || self.objection(&suspects)?.is_none() {
            return Ok(());
        }
        let tree = self.tree(&suspects);
        for place in tree.places() {
            let Some(outcome) = self.objection(&place)? else { continue };
            if !self.is_refused_by_entity(&outcome) {
                continue;
            }
            // A variant may read an `Entity` here and then fail on another field, so that a later one has the real
            // bits. If that checks its number, it refuses valid bits too. If it takes any, the doubt remains
            // unless there is no other field.
            let valid = self.load_with(&place, Bits::NextGeneration)?;
            let is_entity =
                valid.is_faithful && (!outcome.is_faithful || self.is_whole_enum(&tree, place[0]));
            if is_entity && !self.has_new_links(&valid) {
                return Err(self.unvisited(""));
            }
        }
        Ok(())
    }

    /// Whether one of these visited links is in an untagged enum that would take it as a number too.
    pub fn has_link_that_may_be_number(&self, is_suspect: impl Fn(u64) -> bool) -> bool {
        let becomes_number = |suspect| {
            let outcome = self.load_with(&[suspect], Bits::Distinct);
            outcome.is_ok_and(|outcome| outcome.is_faithful && outcome.links < self.unchanged().links)
        };
        // An adapter may panic on wrong bits, so a link that has one reader is spared them.
        let suspects = self.suspects(is_suspect);
        let tree = self.tree(&suspects);
        tree.places()
            .iter()
            .any(|place| self.has_several_readers(&tree, place[0]) && becomes_number(place[0]))
    }

    fn suspects(&self, is_suspect: impl Fn(u64) -> bool) -> Vec<usize> {
        let mut suspects: Vec<usize> =
            self.offsets.iter().copied().filter(|offset| is_suspect(u64_at(&self.bytes, *offset))).collect();
        suspects.sort_unstable();
        suspects
    }

    fn tree<'t>(&'t self, suspects: &'t [usize]) -> Tree<'t> {
        Tree::of(&self.bytes, suspects, &self.settings)
    }

    /// `None` if the suspects take bits that no entity has, and so are plain numbers.
    fn objection(&self, suspects: &[usize]) -> Result<Option<Outcome>> {
        if self.is_plain(&self.load_with(suspects, Bits::Zero)?) {
            return Ok(None);
        }
        Ok(Some(self.load_with(suspects, Bits::Distinct)?).filter(|outcome| !self.is_plain(outcome)))
    }

    fn is_plain(&self, outcome: &Outcome) -> bool {
        outcome.is_faithful && !self.is_refused_by_entity(outcome)
    }

    fn is_refused_by_entity(&self, outcome: &Outcome) -> bool {
        outcome.refusals > 0 && outcome.refusals > self.unchanged().refusals
    }

    /// Whether a checked number has left the new bits to a later variant, which does have `#[entities]`.
    fn has_new_links(&self, outcome: &Outcome) -> bool {
        outcome.links > self.unchanged().links
    }

    /// Whether several variants of an untagged enum ask for a `u64` here. Each of them refuses a blank.
    fn has_several_readers(&self, tree: &Tree<'_>, suspect: usize) -> bool {
        fn refusal_of<'de, T: Deserialize<'de>>() -> Option<Error> {
            T::deserialize(BytesDeserializer::new(&[])).err()
        }

        let Some(stored) = self.blanked(tree, suspect, Blank::Suspect) else { return false };
        // An `Entity` reads a `u64`, and so refuses a blank in the same words.
        let refusals = [refusal_of::<u64>(), refusal_of::<usize>(), refusal_of::<std::num::NonZeroU64>()];
        let count = |refusal: &Error| count_errors(refusal.message(), || self.error_of(&stored)).1;
        refusals.iter().flatten().map(count).sum::<usize>() > 1
    }

    /// Whether the suspect is all that its untagged enum stores. Otherwise a blank in its place and one in the place
    /// of its holder are both errors of that enum, and have one path.
    fn is_whole_enum(&self, tree: &Tree<'_>, suspect: usize) -> bool {
        let path = |blank| Some(self.error_of(&self.blanked(tree, suspect, blank)?)?.path().to_owned());
        path(Blank::Suspect) != path(Blank::Holder)
    }

    fn blanked(&self, tree: &Tree<'_>, suspect: usize, blank: Blank) -> Option<Snapshot> {
        Some(self.snapshot(self.settings.serialize(&tree.blanked(suspect, blank)).ok()?))
    }

    fn error_of(&self, stored: &Snapshot) -> Option<Error> {
        without_panic(|| self.part.load(stored, |_| ())).err()
    }

    /// It fails if an `Entity` ends the load, which leaves no doubt about what it is.
    fn load_with(&self, suspects: &[usize], bits: Bits) -> Result<Outcome> {
        let taken: HashSet<u64> = self.numbers().filter(|bits| *bits as u32 == 0).collect();
        let unused = (1..).map(|high: u64| high << 32).filter(|bits| !taken.contains(bits));
        let mut changed = self.bytes.clone();
        for (&offset, unused) in suspects.iter().zip(unused) {
            let replacement = match bits {
                Bits::Zero => 0,
                Bits::Distinct => unused,
                Bits::NextGeneration => u64_at(&self.bytes, offset).wrapping_add(1 << 32),
            };
            set_u64_at(&mut changed, offset, replacement);
        }
        let outcome = self.load(changed);
        match &outcome.ended_by_entity {
            Some(path) => Err(self.unvisited(path)),
            None => Ok(outcome),
        }
    }

    fn unchanged(&self) -> &Outcome {
        self.unchanged.get_or_init(|| self.load(self.bytes.clone()))
    }

    /// A panic is one more way for a type to refuse a number that the game never gives it.
    fn load(&self, bytes: Vec<u8>) -> Outcome {
        let Err(refusal) = Entity::deserialize(U64Deserializer::<Error>::new(0)) else {
            unreachable!("no entity has the bits 0")
        };
        let (given, stored) = (tally_at(&bytes, &self.offsets), self.snapshot(bytes));
        let mut links = 0;
        let (loaded, refusals) = count_errors(refusal.message(), || {
            without_panic(|| {
                self.part.load(&stored, |values| {
                    let bytes = values.to_bytes(&self.settings)?;
                    values.visit_links(|_| links += 1);
                    Ok(tally_at(&bytes, &Outline::of(&bytes)?.u64_offsets))
                })?
            })
        });
        let is_faithful = loaded.as_ref().is_ok_and(|kept| *kept == given);
        let ending = loaded.err().filter(|error| {
            [refusal.message(), INVALID_BITS].iter().any(|words| error.message().contains(words))
        });
        Outcome { ended_by_entity: ending.map(|error| error.path().to_owned()), refusals, is_faithful, links }
    }

    fn snapshot(&self, bytes: Vec<u8>) -> Snapshot {
        Snapshot::from_bytes(bytes, Format::Binary, &self.settings)
    }

    /// `path` leads from the part to the `Entity`, as far as that is known.
    fn unvisited(&self, path: &str) -> Error {
        let separator = if path.is_empty() || path.starts_with('[') { "" } else { "." };
        unvisited(format_args!("`{}{separator}{path}`", self.part.name))
    }
}

fn tally_at(document: &[u8], offsets: &[usize]) -> Tally {
    let mut tally = Tally::default();
    for &offset in offsets {
        tally.add(u64_at(document, offset));
    }
    tally
}
