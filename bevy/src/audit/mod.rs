//! Refusing a save or load whose links would not survive being mapped.
//!
//! serde shows an `Entity` as a plain `u64`, so one that `map_entities` has passed over cannot be seen by its type.
//! Once the visited ones have been changed, any `u64` that still looks like a link is a suspect, and a [trial] tells
//! which suspects are read as entities. A type that has [reflection] also shows the entities that it stores in other
//! forms. Most saves need no search at all, as a [tally] shows beforehand.

mod part;
mod places;
mod reflection;
mod tally;
mod trial;

use std::collections::BTreeMap;

use bevy_ecs::prelude::*;
use bevy_platform::collections::HashSet;
use scylla_ser::binary::Outline;
use scylla_ser::file::Snapshot;
use scylla_ser::{Error, ErrorKind, Format, Result};

use crate::context::Context;
use crate::layout::LoadedDocument;
use crate::numbers::{LIVE_BIT, is_number};
use part::{Part, parts_of};
use reflection::visit_reflected;
use tally::Tally;
use trial::Trial;

/// No world has an index or a generation this high.
const BEYOND_ANY_WORLD: u32 = 1 << 28;

/// The entities that one world can have given out so far.
#[derive(Clone, Copy)]
pub(crate) struct Issued {
    index_count: u32,
}

impl Issued {
    pub fn by(world: &World) -> Self {
        Self { index_count: world.entities().len() }
    }

    fn contains(self, bits: u64) -> bool {
        // The first entity holds a resource of Bevy's own, and its bits are the common number `u32::MAX`.
        may_be_entity(bits) && (1..self.index_count).contains(&Entity::from_bits(bits).index_u32())
    }
}

/// The checks of one save. They work on its loaded copy.
pub(crate) struct Audit<'c> {
    context: &'c Context,
    issued: Issued,
    /// The `u64`s of the serialized world that could pass for entities.
    stored: Tally,
    pointees: usize,
    /// Whether something that is not visited could pass for an entity.
    may_have_entities: bool,
    /// Whether something that is not visited could pass for an entity's number.
    may_have_numbers: bool,
    /// Whether a visited link may be stored as something else than its bits.
    may_have_other_forms: bool,
}

impl<'c> Audit<'c> {
    /// For a world as it was serialized.
    pub fn of(document: &[u8], issued: Issued, context: &'c Context) -> Result<Self> {
        let Outline { u64_offsets, pointees, .. } = Outline::of(document)?;
        let (mut stored, mut may_have_numbers) = (Tally::default(), false);
        for offset in u64_offsets {
            let bits = u64_at(document, offset);
            if may_be_entity(bits) {
                stored.add(bits);
            }
            may_have_numbers |= may_be_number(bits);
        }
        // A pointee is stored once but visited for each holder, so the tallies prove nothing about it.
        Ok(Self {
            context,
            issued,
            stored,
            pointees,
            may_have_entities: pointees > 0,
            may_have_numbers,
            may_have_other_forms: false,
        })
    }

    /// Refuses a number that has been loaded as a link, and finds out what there is to search for later.
    pub fn before_numbering(&mut self, copy: &mut LoadedDocument) -> Result<()> {
        let mut visited = Tally::default();
        for entity in &copy.entities {
            visited.add(entity.to_bits());
        }
        for mut part in parts_of(copy, &self.context.registry) {
            let (mut links, mut strange) = (Tally::default(), HashSet::new());
            part.visit_links(|bits| {
                links.add(bits);
                if may_be_entity(bits) {
                    visited.add(bits);
                }
                if !self.issued.contains(bits) {
                    strange.insert(bits);
                }
            });
            if !strange.is_empty()
                && let Some(trial) = Trial::of(&part, self.context)
                && trial.has_link_that_may_be_number(|bits| strange.contains(&bits))
            {
                return Err(ambiguous(&part.name));
            }

            let mut reflected = Tally::default();
            visit_reflected(&part, self.context, |bits, _| reflected.add(bits));
            if reflected != links && reflected != Tally::default() {
                (self.may_have_entities, self.may_have_numbers) = (true, true);
            }
        }
        self.may_have_other_forms = visited != self.stored;
        self.may_have_entities |= self.may_have_other_forms;
        Ok(())
    }

    /// Refuses what numbering has passed over or has broken.
    pub fn after_numbering(&self, copy: &mut LoadedDocument) -> Result<()> {
        if self.pointees > 0
            && Outline::of(&self.context.wide_settings().serialize(copy)?)?.pointees > self.pointees
        {
            return Err(Error::new(
                ErrorKind::Reference,
                "a `map_entities` copies a value that is shared, as `Arc::make_mut` does, so it would not be shared \
                 after a load; put the value in a Mutex or RwLock, and map it in place",
            ));
        }
        let mut may_have_entities = self.may_have_entities;
        // What a load would refuse is refused now.
        if self.may_have_numbers {
            // The tallies also agree if a visited link that is not stored as a `u64` makes up for an unvisited one.
            search_for_numbers(copy, self.context, |bits| may_have_entities |= self.issued.contains(bits))?;
        }
        if may_have_entities {
            search_for_entities(copy, self.context, self.issued)?;
        }
        Ok(())
    }

    /// Refuses a link whose stored form loses a part of its generation. Numbers have none, so they would not show that.
    /// It leaves the links of the numbered `copy` changed.
    pub fn check_generations(&self, copy: &mut LoadedDocument) -> Result<()> {
        if !self.may_have_other_forms {
            return Ok(());
        }
        let oldest = u64::from(BEYOND_ANY_WORLD - 1) << u32::BITS;
        copy.map_links(
            |link| if is_number(link) { Entity::from_bits(link.to_bits() | oldest) } else { link },
        );
        let settings = self.context.wide_settings();
        let stored = Snapshot::from_bytes(settings.serialize(copy)?, Format::Binary, &settings);
        let loaded =
            stored.inspect_seed(self.context.registry.seed(), |loaded| Links::of(loaded, self.context))?;
        Links::of(copy, self.context).check(&loaded)
    }
}

/// Fails if a link of a save has been loaded into a place that `map_entities` does not visit, as after a patch that
/// forgets `#[entities]`. A link that a step has dropped is in no such place.
///
/// Every link that is visited must be a number or the placeholder.
pub(crate) fn check_stored_links(document: &mut LoadedDocument, context: &Context) -> Result<()> {
    search_for_numbers(document, context, |_| ())
}

/// Fails if the numbered copy of a world still has one of that world's entities.
fn search_for_entities(copy: &mut LoadedDocument, context: &Context, issued: Issued) -> Result<()> {
    for part in parts_of(copy, &context.registry) {
        if let Some(trial) = Trial::of(&part, context) {
            trial.check_issued(|bits| issued.contains(bits))?;
            trial.check_others(|bits| may_be_entity(bits) && !issued.contains(bits))?;
        }
        check_reflected(&part, context, |bits| issued.contains(bits))?;
    }
    Ok(())
}

/// Fails if an unvisited `Entity` holds one of the save's numbers. On the way, it shows every `u64` to `see`.
fn search_for_numbers(
    document: &mut LoadedDocument,
    context: &Context,
    mut see: impl FnMut(u64),
) -> Result<()> {
    let hide =
        |entity| if is_number(entity) { Entity::from_bits(entity.to_bits() | LIVE_BIT) } else { entity };
    let reveal = |entity: Entity| Entity::try_from_bits(entity.to_bits() & !LIVE_BIT).unwrap_or(entity);
    let next_entity = document.header.next_entity;
    let is_suspect = |bits| bits < next_entity && may_be_number(bits);

    document.map_owners(hide);
    document.map_links(hide);
    let outcome = parts_of(document, &context.registry).try_for_each(|part| {
        if let Some(trial) = Trial::of(&part, context) {
            trial.numbers().for_each(&mut see);
            trial.check_others(is_suspect)?;
        }
        check_reflected(&part, context, is_suspect)
    });
    document.map_owners(reveal);
    document.map_links(reveal);
    outcome
}

fn check_reflected(part: &Part<'_>, context: &Context, is_suspect: impl Fn(u64) -> bool) -> Result<()> {
    let mut outcome = Ok(());
    visit_reflected(part, context, |bits, field| {
        if outcome.is_ok() && is_suspect(bits) {
            outcome = Err(match field {
                Some(field) => unvisited(format_args!("the field `{field}` in `{}`", part.name)),
                None => unvisited(format_args!("`{}`", part.name)),
            });
        }
    });
    outcome
}

/// The links that `map_entities` visits, for each type.
pub(crate) struct Links(BTreeMap<String, Tally>);

impl Links {
    pub fn of(document: &mut LoadedDocument, context: &Context) -> Self {
        let mut tallies = BTreeMap::new();
        for mut part in parts_of(document, &context.registry) {
            let mut tally = Tally::default();
            part.visit_links(|bits| tally.add(bits));
            tallies.insert(part.name, tally);
        }
        Self(tallies)
    }

    /// Fails unless the save has been `loaded` with these links.
    pub fn check(&self, loaded: &Self) -> Result<()> {
        for (name, saved) in &self.0 {
            let loaded = loaded.0.get(name).copied().unwrap_or_default();
            if loaded.count() != saved.count() {
                return Err(ambiguous(name));
            }
            if loaded != *saved {
                return Err(Error::new(
                    ErrorKind::Reference,
                    format_args!(
                        "`{name}` stores an Entity in a form that loads as another entity; store all 64 bits of \
                         Entity::to_bits, and let one that serde skips default to Entity::PLACEHOLDER"
                    ),
                ));
            }
        }
        Ok(())
    }
}

fn unvisited(place: std::fmt::Arguments<'_>) -> Error {
    Error::new(
        ErrorKind::Reference,
        format_args!(
            "{place} holds an Entity that `map_entities` does not visit, so it would lead to another entity \
             after a load; put #[entities] on the field, and derive or implement MapEntities for a resource or any \
             other type that holds it"
        ),
    )
}

fn ambiguous(name: &str) -> Error {
    Error::new(
        ErrorKind::Reference,
        format_args!(
            "`{name}` has an untagged enum in which an Entity and a number are stored alike, so one could load as \
             the other; give that enum a tag"
        ),
    )
}

fn u64_at(document: &[u8], offset: usize) -> u64 {
    document[offset..].first_chunk().copied().map_or(0, u64::from_le_bytes)
}

fn set_u64_at(document: &mut [u8], offset: usize, bits: u64) {
    document[offset..offset + 8].copy_from_slice(&bits.to_le_bytes());
}

fn may_be_entity(bits: u64) -> bool {
    Entity::try_from_bits(bits).is_some_and(|entity| {
        entity.index_u32() < BEYOND_ANY_WORLD && entity.generation().to_bits() < BEYOND_ANY_WORLD
    })
}

fn may_be_number(bits: u64) -> bool {
    Entity::try_from_bits(bits).is_some_and(is_number)
}
