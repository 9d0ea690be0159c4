//! Refusing a save or load whose links would not survive being mapped.
//!
//! serde shows an `Entity` as a plain `u64`, so the one that `map_entities` has passed over cannot be seen by its
//! type. It is found in two steps. Once the visited ones have been changed, any `u64` that still looks like a link
//! is a suspect. A [trial] then tells which of the suspects are read as entities. Most saves need neither step, as
//! a tally shows beforehand.

mod trial;

use bevy_ecs::entity::Entity;
use scylla_ser::binary::Outline;
use scylla_ser::{Error, ErrorKind, Result, Settings};

use crate::layout::LoadedDocument;
use crate::numbers::{LIVE_BIT, is_number};
use crate::registry::Registry;
use trial::{Finding, try_suspects};

/// No world has an index or a generation this high.
const BEYOND_ANY_WORLD: u32 = 1 << 28;

/// How many possible entities there are among some numbers, and a hash of them that does not depend on their order.
#[derive(Clone, Copy, Default, PartialEq)]
struct Tally {
    count: usize,
    hash: u64,
}

impl Tally {
    fn add(&mut self, bits: u64) {
        if may_be_entity(bits) {
            // Entities are close to each other, so many sets of them have the same plain sum.
            let mixed = bits.wrapping_mul(0x9E37_79B9_7F4A_7C15);
            self.count += 1;
            self.hash = self.hash.wrapping_add(mixed ^ (mixed >> 29));
        }
    }
}

/// What is known of a world as it was serialized, before it has numbers.
pub(crate) struct Audit {
    stored: Tally,
    /// Whether any `u64` could pass for an entity's number.
    pub has_numbers: bool,
    pointees: usize,
}

impl Audit {
    pub fn of(document: &[u8]) -> Result<Self> {
        let outline = Outline::of(document)?;
        let mut audit = Self { stored: Tally::default(), has_numbers: false, pointees: outline.pointees };
        for offset in outline.u64_offsets {
            let bits = u64_at(document, offset);
            audit.stored.add(bits);
            audit.has_numbers |= may_be_number(bits);
        }
        Ok(audit)
    }

    /// Whether its copy, which has no numbers yet either, shows that there is nothing to find.
    pub fn is_needless(&self, copy: &mut LoadedDocument) -> bool {
        let mut visited = Tally::default();
        for entity in &copy.entities {
            visited.add(entity.to_bits());
        }
        copy.map_links(|link| {
            visited.add(link.to_bits());
            link
        });
        self.pointees == 0 && visited == self.stored
    }

    /// Checks the copy once it has been numbered. `wide` keeps every number's width.
    pub fn run(&self, numbered: &LoadedDocument, registry: &Registry, wide: &Settings) -> Result<()> {
        if self.pointees > 0 && Outline::of(&wide.serialize(numbered)?)?.pointees > self.pointees {
            return Err(Error::new(
                ErrorKind::Reference,
                "a `map_entities` copies a value that is shared, as `Arc::make_mut` does, so it would not be shared \
                 after a load; put the value in a Mutex or RwLock, and map it in place",
            ));
        }
        match try_suspects(numbered, registry, wide, &may_be_entity).first() {
            Some(Finding::Entity(place)) => Err(unvisited(place)),
            Some(Finding::Unclear(place)) => Err(Error::new(
                ErrorKind::Reference,
                format_args!(
                    "`{place}` holds a u64 that has the bits of an Entity and takes no other value, so it cannot be \
                     told from a link that lacks #[entities]; store it as another type of integer"
                ),
            )),
            None => Ok(()),
        }
    }
}

/// Fails if a link of a save has been loaded into a place that `map_entities` does not visit, as after a patch that
/// forgets `#[entities]`. A link that a step has dropped is in no such place.
///
/// Every link that is visited must be a number or the placeholder.
pub(crate) fn check_stored_links(
    document: &mut LoadedDocument,
    registry: &Registry,
    wide: &Settings,
) -> Result<()> {
    let hide =
        |entity| if is_number(entity) { Entity::from_bits(entity.to_bits() | LIVE_BIT) } else { entity };
    let reveal = |entity: Entity| Entity::try_from_bits(entity.to_bits() & !LIVE_BIT).unwrap_or(entity);
    document.map_owners(hide);
    document.map_links(hide);
    let next_entity = document.header.next_entity;
    let findings = try_suspects(document, registry, wide, &|bits| bits < next_entity && may_be_number(bits));
    document.map_owners(reveal);
    document.map_links(reveal);

    // Small numbers are common, so only a certain finding may cost a player the save.
    for finding in findings {
        if let Finding::Entity(place) = finding {
            return Err(unvisited(&place));
        }
    }
    Ok(())
}

fn unvisited(place: &str) -> Error {
    Error::new(
        ErrorKind::Reference,
        format_args!(
            "`{place}` holds an Entity that `map_entities` does not visit, so it would lead to another entity \
             after a load; put #[entities] on the field, and derive or implement MapEntities for a resource or any \
             other type that holds it"
        ),
    )
}

fn u64_at(document: &[u8], offset: usize) -> u64 {
    document[offset..].first_chunk().copied().map_or(0, u64::from_le_bytes)
}

fn may_be_entity(bits: u64) -> bool {
    Entity::try_from_bits(bits).is_some_and(|entity| {
        entity.index_u32() < BEYOND_ANY_WORLD && entity.generation().to_bits() < BEYOND_ANY_WORLD
    })
}

fn may_be_number(bits: u64) -> bool {
    Entity::try_from_bits(bits).is_some_and(is_number)
}
