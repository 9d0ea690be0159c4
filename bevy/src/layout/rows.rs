//! The components of one type with their entities, in the two forms that a column is stored in.

use std::fmt;
use std::marker::PhantomData;

use bevy_ecs::entity::Entity;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{EntityList, StoredEntities};

/// Up to this many values are each stored beside their entity, which reads well. In a longer column the entities
/// would take more room than small values do, so they are listed apart, as ranges.
pub(crate) const MOST_PAIRS: usize = 1000;

/// Each value belongs to the entity at the same index.
#[derive(Clone, Debug)]
pub(crate) struct Rows<T> {
    pub entities: Vec<Entity>,
    pub values: Vec<T>,
}

impl<T> Rows<T> {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Keeps the rows whose indexes `keep` accepts.
    pub fn retain_rows(&mut self, keep: &dyn Fn(usize) -> bool) {
        let rows = std::mem::take(self).into_pairs().enumerate();
        self.extend(rows.filter(|(row, _)| keep(*row)).map(|(_, pair)| pair));
    }

    pub fn iter(&self) -> impl Iterator<Item = (Entity, &T)> {
        self.entities.iter().copied().zip(&self.values)
    }

    pub fn into_pairs(self) -> impl Iterator<Item = (Entity, T)> {
        self.entities.into_iter().zip(self.values)
    }

    /// Rows with equal keys keep their order.
    pub fn sort_by_key(&mut self, key: impl Fn(Entity, &T) -> Entity) {
        if self.iter().is_sorted_by_key(|(entity, value)| key(entity, value)) {
            return;
        }
        let mut pairs: Vec<_> = std::mem::take(self).into_pairs().collect();
        pairs.sort_by_cached_key(|(entity, value)| key(*entity, value));
        self.extend(pairs);
    }
}

impl<T> Default for Rows<T> {
    fn default() -> Self {
        Self { entities: Vec::new(), values: Vec::new() }
    }
}

impl<T> Extend<(Entity, T)> for Rows<T> {
    fn extend<I: IntoIterator<Item = (Entity, T)>>(&mut self, pairs: I) {
        for (entity, value) in pairs {
            self.entities.push(entity);
            self.values.push(value);
        }
    }
}

impl<T> FromIterator<(Entity, T)> for Rows<T> {
    fn from_iter<I: IntoIterator<Item = (Entity, T)>>(pairs: I) -> Self {
        let mut rows = Self::default();
        rows.extend(pairs);
        rows
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Row<T> {
    entity: Entity,
    value: T,
}

/// The short form of a column.
#[derive(Deserialize)]
#[serde(transparent)]
pub(crate) struct Pairs<T>(Vec<Row<T>>);

impl<T> From<Pairs<T>> for Rows<T> {
    fn from(pairs: Pairs<T>) -> Self {
        pairs.0.into_iter().map(|row| (row.entity, row.value)).collect()
    }
}

/// The long form of a column.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Lists<Entities, Values> {
    entities: Entities,
    values: Values,
}

impl<T: Serialize> Serialize for Rows<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if self.len() <= MOST_PAIRS {
            return serializer.collect_seq(self.iter().map(|(entity, value)| Row { entity, value }));
        }
        Lists { entities: EntityList(&self.entities), values: &self.values }.serialize(serializer)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Rows<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EitherForm(PhantomData))
    }
}

struct EitherForm<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for EitherForm<T> {
    type Value = Rows<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a column of components")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, rows: A) -> Result<Rows<T>, A::Error> {
        Pairs::deserialize(SeqAccessDeserializer::new(rows)).map(Rows::from)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Rows<T>, A::Error> {
        let lists = Lists::<StoredEntities, Vec<T>>::deserialize(MapAccessDeserializer::new(fields))?;
        let entities = lists.entities.expand(lists.values.len())?;
        if entities.len() < lists.values.len() {
            return Err(de::Error::custom("`entities` lists fewer entities than there are values"));
        }
        Ok(Rows { entities, values: lists.values })
    }
}
