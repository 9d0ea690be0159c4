//! Reading a document. The registry says which type each column and resource is loaded as.

use std::collections::BTreeMap;
use std::fmt;

use bevy_ecs::entity::Entity;
use serde::de::{self, DeserializeSeed, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Column, FIELDS, LoadedDocument, StoredEntities, StoredResource};

/// Loads the values in a document's `components` or `resources`.
pub(crate) trait Section: Copy {
    type Entry;

    /// Loads the value that is stored under `name`.
    fn read<'de, A: MapAccess<'de>>(self, name: &str, entries: &mut A) -> Result<Self::Entry, A::Error>;

    /// The names to show to the schema guard, which follows the fields of a struct but not the keys of a map.
    fn fields(self) -> Option<&'static [&'static str]> {
        None
    }
}

/// Loads a whole document, with one [`Section`] for its components and one for its resources.
#[derive(Clone, Copy)]
pub(crate) struct DocumentSeed<C, R> {
    pub components: C,
    pub resources: R,
}

#[derive(Deserialize, PartialEq)]
#[serde(field_identifier, rename_all = "snake_case")]
enum Field {
    Header,
    Entities,
    Disabled,
    Resources,
    Components,
    Without,
}

impl<'de, C, R> DeserializeSeed<'de> for DocumentSeed<C, R>
where
    C: Section<Entry = Box<dyn Column>>,
    R: Section<Entry = Box<dyn StoredResource>>,
{
    type Value = LoadedDocument;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<LoadedDocument, D::Error> {
        deserializer.deserialize_struct("World", FIELDS, self)
    }
}

impl<'de, C, R> Visitor<'de> for DocumentSeed<C, R>
where
    C: Section<Entry = Box<dyn Column>>,
    R: Section<Entry = Box<dyn StoredResource>>,
{
    type Value = LoadedDocument;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a saved Bevy world")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut root: A) -> Result<LoadedDocument, A::Error> {
        let (mut header, mut entities, mut disabled) = (None, None, None);
        let (mut resources, mut components, mut without) = (None, None, None);
        while let Some(field) = root.next_key()? {
            let is_repeated = match field {
                Field::Header => header.replace(root.next_value()?).is_some(),
                Field::Entities => entities.replace(root.next_value::<StoredEntities>()?).is_some(),
                Field::Disabled => disabled.replace(root.next_value()?).is_some(),
                Field::Resources => {
                    resources.replace(root.next_value_seed(Entries(self.resources))?).is_some()
                }
                Field::Components => {
                    components.replace(root.next_value_seed(Entries(self.components))?).is_some()
                }
                Field::Without => without.replace(root.next_value()?).is_some(),
            };
            if is_repeated {
                return Err(de::Error::duplicate_field(FIELDS[field as usize]));
            }
        }
        let missing = <A::Error as de::Error>::missing_field;
        let header = header.ok_or_else(|| missing("header"))?;
        let entities = entities.ok_or_else(|| missing("entities"))?;
        let disabled = disabled.ok_or_else(|| missing("disabled"))?;
        let resources = resources.ok_or_else(|| missing("resources"))?;
        let components = components.ok_or_else(|| missing("components"))?;
        let without: BTreeMap<String, StoredEntities> = without.ok_or_else(|| missing("without"))?;

        let row_count = components.values().map(|column| column.entities().len()).sum();
        let most_entities = entities.item_count() + row_count;
        let entities = entities.expand(most_entities)?;
        // The other lists share one allowance, since there can be any number of them.
        let mut allowance = entities.len() + row_count;
        let mut expand = |list: StoredEntities| -> Result<Vec<Entity>, A::Error> {
            allowance += list.item_count();
            let list = list.expand(allowance)?;
            allowance -= list.len();
            Ok(list)
        };
        let disabled = expand(disabled)?;
        let without = without.into_iter().map(|(name, list)| Ok((name, expand(list)?)));
        let without = without.collect::<Result<_, A::Error>>()?;
        Ok(LoadedDocument { header, entities, disabled, resources, components, without, row_count })
    }
}

/// Loads all of one section.
struct Entries<S>(S);

impl<'de, S: Section> DeserializeSeed<'de> for Entries<S> {
    type Value = BTreeMap<String, S::Entry>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        match self.0.fields() {
            Some(names) => deserializer.deserialize_struct("", names, self),
            None => deserializer.deserialize_map(self),
        }
    }
}

impl<'de, S: Section> Visitor<'de> for Entries<S> {
    type Value = BTreeMap<String, S::Entry>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map whose keys are the names of types")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut loaded = BTreeMap::new();
        while let Some(name) = entries.next_key::<String>()? {
            if loaded.contains_key(&name) {
                return Err(de::Error::custom(format_args!("`{name}` is stored twice")));
            }
            let entry = self.0.read(&name, &mut entries)?;
            loaded.insert(name, entry);
        }
        Ok(loaded)
    }
}
