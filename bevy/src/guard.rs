//! The library's schema guard, for the types that an `App` saves. Needs the `guard` feature.
//!
//! ```no_run
//! # use bevy_app::App;
//! # fn game_with_a_sample_world() -> App { App::new() }
//! // Give it #[test].
//! fn old_saves_still_load() {
//!     scylla_ser_bevy::guard::assert_old_saves_load("tests/saves", &mut game_with_a_sample_world());
//! }
//! ```

use std::path::Path;

use bevy_app::App;
pub use scylla_ser::guard::{Failure, Guard, Recording};
use serde::Deserializer;
use serde::de::{self, DeserializeSeed, MapAccess};

use crate::Saveable;
use crate::audit::check_stored_links;
use crate::context::Context;
use crate::layout::{
    Column, DocumentSeed, LoadedDocument, MOST_PAIRS, Pairs, Rows, Section, StoredResource,
    UnclaimedResource, UnclaimedRows,
};
use crate::registry::Registry;

/// Checks the types that `app` saves against every sample in `folder`, and adds its world if the schema is new.
///
/// # Panics
///
/// If [`check`] fails, with its message.
#[track_caller]
pub fn assert_old_saves_load(folder: impl AsRef<Path>, app: &mut App) {
    if let Err(failure) = check(Guard::new(folder), app) {
        panic!("{failure}");
    }
}

/// As [`assert_old_saves_load`], with a guard of your own. It is given the app's settings.
///
/// Every registered type is guarded, whether the world has a value of it or not. A lost `#[entities]` shows only in
/// a value, so give the world a link of each kind.
///
/// # Errors
///
/// If old saves would lose data, or a type that was saved before is now neither registered, renamed nor retired.
pub fn check(guard: Guard, app: &mut App) -> Result<(), Failure> {
    let context = Context::of(app.world())?;
    let registry = &*context.registry;
    let saved = context.finish(context.capture(app.world_mut())?)?;
    let mut sample = context.read(&saved)?.0;
    complete(&mut sample, registry);

    let document = DocumentSeed {
        components: Components {
            registry,
            names: names(registry, |name| registry.component(name).is_some()),
        },
        resources: Resources { registry, names: names(registry, |name| registry.resource(name).is_some()) },
    };
    let guard = guard.settings(context.config.settings.clone());
    context.with_assets(|| guard.check_seed(|| SampleSeed { document, context: &context }, &sample))
}

/// Loads a sample, and checks its links as a game's load does.
struct SampleSeed<'c> {
    document: DocumentSeed<Components<'c>, Resources<'c>>,
    context: &'c Context,
}

impl<'de> DeserializeSeed<'de> for SampleSeed<'_> {
    type Value = LoadedDocument;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<LoadedDocument, D::Error> {
        let mut sample = self.document.deserialize(deserializer)?;
        check_stored_links(&mut sample, self.context).map_err(de::Error::custom)?;
        Ok(sample)
    }
}

/// Gives the sample a short column for every registered component, and nothing of any other type.
fn complete(sample: &mut LoadedDocument, registry: &Registry) {
    sample.resources.retain(|name, _| registry.resource(name).is_some());
    sample.components.retain(|name, _| registry.component(name).is_some());
    for component in &registry.components {
        let empty = || Box::new(UnclaimedRows(Rows::default())) as Box<dyn Column>;
        sample
            .components
            .entry(component.name.to_owned())
            .or_insert_with(empty)
            .retain(&|row| row < MOST_PAIRS);
    }
    sample.row_count = sample.components.values().map(|column| column.entities().len()).sum();
}

/// The names that one section reads. serde takes a struct's fields only as a static list.
fn names(registry: &Registry, is_registered: impl Fn(&str) -> bool) -> &'static [&'static str] {
    let names = registry.stored_names().filter(|name| is_registered(name) || registry.is_retired(name));
    names.collect::<Vec<_>>().leak()
}

impl<T: Saveable> From<Pairs<T>> for Box<dyn Column> {
    fn from(pairs: Pairs<T>) -> Self {
        Box::new(Rows::from(pairs))
    }
}

/// A game would keep such data, but a rename that was forgotten looks just the same.
fn unclaimed<E: de::Error>(name: &str) -> E {
    E::custom(format_args!(
        "`{name}` is no longer registered; if it was renamed, use `old_names` or `rename_saved`, and if it is \
         gone for good, use `retire_saved`"
    ))
}

#[derive(Clone, Copy)]
struct Components<'r> {
    registry: &'r Registry,
    names: &'static [&'static str],
}

impl Section for Components<'_> {
    type Entry = Box<dyn Column>;

    fn read<'de, A: MapAccess<'de>>(self, name: &str, entries: &mut A) -> Result<Self::Entry, A::Error> {
        match self.registry.component(name) {
            Some(component) => entries.next_value_seed(&component.guard_seed),
            None if self.registry.is_retired(name) => Ok(Box::new(entries.next_value::<UnclaimedRows>()?)),
            None => Err(unclaimed(name)),
        }
    }

    fn fields(self) -> Option<&'static [&'static str]> {
        Some(self.names)
    }
}

#[derive(Clone, Copy)]
struct Resources<'r> {
    registry: &'r Registry,
    names: &'static [&'static str],
}

impl Section for Resources<'_> {
    type Entry = Box<dyn StoredResource>;

    fn read<'de, A: MapAccess<'de>>(self, name: &str, entries: &mut A) -> Result<Self::Entry, A::Error> {
        match self.registry.resource(name) {
            Some(resource) => entries.next_value_seed(&resource.seed),
            None if self.registry.is_retired(name) => {
                Ok(Box::new(entries.next_value::<UnclaimedResource>()?))
            }
            None => Err(unclaimed(name)),
        }
    }

    fn fields(self) -> Option<&'static [&'static str]> {
        Some(self.names)
    }
}
