//! Refusing a save whose links would not survive being mapped.
//!
//! serde shows an `Entity` as a plain `u64`, so the one that `map_entities` has passed over cannot be seen by its
//! type. It is found in two steps. Once the visited ones are small numbers, any `u64` that still has the bits of a
//! possible entity is a suspect. The suspects are then given bits that no entity has, and the document is loaded:
//! a real `u64` takes them, and an `Entity` does not. Most saves need neither step, as a tally shows beforehand.

use bevy_ecs::entity::Entity;
use scylla_ser::binary::Outline;
use scylla_ser::file::Snapshot;
use scylla_ser::{Error, ErrorKind, Format, Result, Settings};

use crate::layout::LoadedDocument;
use crate::registry::Registry;

/// No world has an index or a generation this high.
const BEYOND_ANY_WORLD: u32 = 1 << 28;

/// How many possible entities there are among some numbers, and their sum.
#[derive(Clone, Copy, Default, PartialEq)]
struct Tally {
    count: usize,
    sum: u64,
}

impl Tally {
    fn add(&mut self, bits: u64) {
        if may_be_entity(bits) {
            self.count += 1;
            self.sum = self.sum.wrapping_add(bits);
        }
    }
}

/// What is known of a world as it was serialized, before it has numbers.
pub(crate) struct Audit {
    stored: Tally,
    pointees: usize,
}

impl Audit {
    pub fn of(document: &[u8]) -> Result<Self> {
        let (outline, mut stored) = (Outline::of(document)?, Tally::default());
        for offset in outline.u64_offsets {
            stored.add(u64_at(document, offset));
        }
        Ok(Self { stored, pointees: outline.pointees })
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
        let bytes = wide.serialize(numbered)?;
        let outline = Outline::of(&bytes)?;
        if outline.pointees > self.pointees {
            return Err(Error::new(
                ErrorKind::Reference,
                "a `map_entities` copies a value that is shared, as `Arc::make_mut` does, so it would not be shared \
                 after a load; put the value in a Mutex or RwLock, and map it in place",
            ));
        }
        let is_suspect = |offset: &usize| may_be_entity(u64_at(&bytes, *offset));
        let suspects: Vec<usize> = outline.u64_offsets.iter().copied().filter(is_suspect).collect();
        if suspects.is_empty() {
            return Ok(());
        }

        let trial = Trial {
            bytes: &bytes,
            suspects: &suspects,
            u64_count: outline.u64_offsets.len(),
            registry,
            wide,
        };
        // Keys must stay distinct and a `NonZeroU64` above zero, but a `usize` may have only 32 bits.
        let Err(place) = trial.run(|index| (index + 1) << 32) else { return Ok(()) };
        if trial.run(|_| 0).is_ok() {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::Reference,
            format_args!(
                "{place} holds an Entity that `map_entities` does not visit, so it would lead to another \
                 entity after a load; put #[entities] on the field, and derive or implement MapEntities for a \
                 resource or any other type that holds it"
            ),
        ))
    }
}

fn u64_at(document: &[u8], offset: usize) -> u64 {
    document[offset..].first_chunk().copied().map_or(0, u64::from_le_bytes)
}

fn may_be_entity(bits: u64) -> bool {
    Entity::try_from_bits(bits).is_some_and(|entity| {
        entity.index_u32() < BEYOND_ANY_WORLD && entity.generation().to_bits() < BEYOND_ANY_WORLD
    })
}

struct Trial<'a> {
    bytes: &'a [u8],
    /// The offsets of the `u64`s that may be entities.
    suspects: &'a [usize],
    u64_count: usize,
    registry: &'a Registry,
    wide: &'a Settings,
}

impl Trial<'_> {
    /// Loads the document with other numbers in place of the suspects. The error is the place that refuses them.
    fn run(&self, replacement: impl Fn(u64) -> u64) -> Result<(), String> {
        let mut bytes = self.bytes.to_vec();
        for (index, &offset) in (0..).zip(self.suspects) {
            bytes[offset..offset + 8].copy_from_slice(&replacement(index).to_le_bytes());
        }
        let count_u64s =
            |copy: &mut LoadedDocument| Ok(Outline::of(&self.wide.serialize(copy)?)?.u64_offsets.len());
        match self.load(bytes, count_u64s).flatten() {
            Ok(count) if count >= self.u64_count => Ok(()),
            // An untagged enum or an adapter has swallowed the refusal, and with it the number.
            Ok(_) => Err(self.place_of_first_suspect()),
            Err(error) => Err(place_of(&error)),
        }
    }

    /// A load of the bytes up to that suspect fails at its path.
    fn place_of_first_suspect(&self) -> String {
        let before = self.suspects.first().map_or(self.bytes, |&offset| &self.bytes[..offset]);
        self.load(before.to_vec(), |_| ()).err().as_ref().map(place_of).unwrap_or_default()
    }

    fn load<R>(&self, bytes: Vec<u8>, inspect: impl FnOnce(&mut LoadedDocument) -> R) -> Result<R> {
        Snapshot::from_bytes(bytes, Format::Binary, self.wide).inspect_seed(self.registry.seed(), inspect)
    }
}

fn place_of(error: &Error) -> String {
    format!("`{}`", error.path())
}
