//! A list of entities in which consecutive numbers are stored as one range, such as `"2-5000"`.

use std::fmt;
use std::ops::RangeInclusive;

use bevy_ecs::entity::Entity;
use serde::de::{self, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::numbers::is_number;

/// Fewer numbers than this are listed one by one, which reads better in a diff.
const SHORTEST_RANGE: usize = 16;

/// A list to be written.
pub(super) struct EntityList<'a>(pub &'a [Entity]);

impl Serialize for EntityList<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // The audit counts a world's own entities, and would not see them in a range.
        if !self.0.iter().copied().all(is_number) {
            return self.0.serialize(serializer);
        }
        let mut items = Vec::new();
        for group in self.0.chunk_by(|before, after| before.to_bits() + 1 == after.to_bits()) {
            match group {
                [first, .., last] if group.len() >= SHORTEST_RANGE => {
                    items.push(Item(first.to_bits()..=last.to_bits()))
                }
                _ => items.extend(group.iter().map(|entity| Item(entity.to_bits()..=entity.to_bits()))),
            }
        }
        // Numbers alone are written as one run.
        if items.len() == self.0.len() { self.0.serialize(serializer) } else { items.serialize(serializer) }
    }
}

/// A list that has been read. Its ranges are not expanded until the caller knows how long it may be.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct StoredEntities(Vec<Item>);

impl StoredEntities {
    /// How many numbers and ranges it has.
    pub fn item_count(&self) -> usize {
        self.0.len()
    }

    /// The entities, unless there are more than `most`.
    pub fn expand<E: de::Error>(self, most: usize) -> Result<Vec<Entity>, E> {
        let mut entities = Vec::new();
        for Item(range) in self.0 {
            if range.end() - range.start() >= (most - entities.len()) as u64 {
                return Err(E::custom("a list has more entities than there are values for"));
            }
            entities.reserve((range.end() - range.start()) as usize + 1);
            for bits in range {
                let entity = Entity::try_from_bits(bits);
                entities.push(entity.ok_or_else(|| E::custom(format_args!("{bits} is no entity's number")))?);
            }
        }
        Ok(entities)
    }
}

/// One number, or a range of them.
struct Item(RangeInclusive<u64>);

impl Serialize for Item {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (first, last) = (*self.0.start(), *self.0.end());
        if first == last {
            serializer.serialize_u64(first)
        } else {
            serializer.serialize_str(&format!("{first}-{last}"))
        }
    }
}

impl<'de> Deserialize<'de> for Item {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ItemVisitor)
    }
}

struct ItemVisitor;

impl Visitor<'_> for ItemVisitor {
    type Value = Item;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an entity's number, or a range such as \"2-40\"")
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Item, E> {
        Ok(Item(number..=number))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Item, E> {
        match u64::try_from(number) {
            Ok(number) => self.visit_u64(number),
            Err(_) => Err(E::invalid_value(Unexpected::Signed(number), &self)),
        }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Item, E> {
        match text.split_once('-').map(|(first, last)| (first.parse(), last.parse())) {
            Some((Ok(first), Ok(last))) if first <= last => Ok(Item(first..=last)),
            _ => Err(E::invalid_value(Unexpected::Str(text), &self)),
        }
    }
}
