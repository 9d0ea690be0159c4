//! A small game that the tests share.

use std::fmt::Debug;

pub use bevy_app::App;
pub use bevy_ecs::entity::MapEntities;
pub use bevy_ecs::prelude::*;
pub use scylla_ser::{ErrorKind, Settings, Value, serializable};
pub use scylla_ser_bevy::prelude::*;
pub use scylla_ser_bevy::{LoadReport, Saveable};
pub use serde::{Deserialize, Serialize};

#[derive(Component, Serialize, Deserialize, Clone, Copy, Debug, Default, PartialEq)]
pub struct Health(pub u32);

#[derive(Component, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
pub struct Target(#[entities] pub Entity);

#[derive(Component, Serialize, Deserialize, Clone, Debug)]
#[relationship(relationship_target = LikedBy)]
pub struct Likes {
    #[relationship]
    pub whom: Entity,
    pub how_much: u8,
}

#[derive(Component, Debug)]
#[relationship_target(relationship = Likes)]
pub struct LikedBy(Vec<Entity>);

#[derive(Resource, Serialize, Deserialize, Debug, Default, PartialEq)]
pub struct Score(pub u32);

/// An app that saves only names. It is never given a slot's name, so it does not touch the folder.
pub fn bare_game() -> App {
    let mut app = App::new();
    app.add_plugins(SavePlugin::in_folder("unused")).save_component::<Name>();
    app
}

pub fn game() -> App {
    let mut app = bare_game();
    app.save_component::<Health>()
        .save_component::<Target>()
        .save_relationship::<Likes>()
        .save_resource::<Score>();
    app
}

/// What a test does with an app's world.
pub trait Game {
    /// Spawns a saved entity with a name.
    fn spawn(&mut self, name: &str, components: impl Bundle) -> Entity;
    /// The one entity with this name, disabled or not.
    fn find(&self, name: &str) -> Entity;
    /// A component of the entity with this name.
    fn get<C: Component>(&self, name: &str) -> Option<&C>;
    /// The names of the entities that relate to the one with this name, in order.
    fn sources<T: RelationshipTarget>(&self, name: &str) -> Vec<&str>;
    /// Spawns unsaved entities on the first indexes, in several generations, for a wrong link to hit.
    fn crowd(&mut self) -> &mut Self;
    fn use_settings(&mut self, settings: Settings) -> &mut Self;
    fn save(&mut self) -> Vec<u8>;
    /// The message of a save that is refused.
    fn refusal(&mut self) -> String;
    fn load(&mut self, bytes: &[u8]) -> LoadReport;
}

impl Game for App {
    fn spawn(&mut self, name: &str, components: impl Bundle) -> Entity {
        self.world_mut().spawn((Save, Name::new(name.to_owned()), components)).id()
    }

    fn find(&self, name: &str) -> Entity {
        let has_name = |entity: &EntityRef<'_>| entity.get::<Name>().is_some_and(|own| own.as_str() == name);
        let found: Vec<Entity> =
            self.world().iter_entities().filter(has_name).map(|entity| entity.id()).collect();
        assert_eq!(found.len(), 1, "entities that are named {name}");
        found[0]
    }

    fn get<C: Component>(&self, name: &str) -> Option<&C> {
        self.world().get(self.find(name))
    }

    fn sources<T: RelationshipTarget>(&self, name: &str) -> Vec<&str> {
        let sources = self.get::<T>(name).into_iter().flat_map(|target| target.iter());
        sources.map(|source| self.world().get::<Name>(source).unwrap().as_str()).collect()
    }

    fn crowd(&mut self) -> &mut Self {
        let world = self.world_mut();
        let first: Vec<Entity> = (0..400).map(|_| world.spawn_empty().id()).collect();
        for entity in first.into_iter().step_by(2) {
            world.despawn(entity);
            world.spawn_empty();
        }
        self
    }

    fn use_settings(&mut self, settings: Settings) -> &mut Self {
        self.world_mut().resource_mut::<SaveConfig>().settings = settings;
        self
    }

    #[track_caller]
    fn save(&mut self) -> Vec<u8> {
        self.world_mut().save_to_bytes().unwrap()
    }

    #[track_caller]
    fn refusal(&mut self) -> String {
        self.world_mut().save_to_bytes().map(drop).unwrap_err().to_string()
    }

    #[track_caller]
    fn load(&mut self, bytes: &[u8]) -> LoadReport {
        self.world_mut().load_from_bytes(bytes).unwrap()
    }
}

pub fn both_formats() -> [Settings; 2] {
    [Settings::compact_binary().compress(true), Settings::readable_json()]
}

/// A save as the command shows it.
pub fn document(bytes: &[u8]) -> Value {
    Settings::default().unpack(bytes).unwrap()
}

/// Takes the messages of one type.
pub fn drain<M: Message>(app: &mut App) -> Vec<M> {
    app.world_mut().resource_mut::<Messages<M>>().drain().collect()
}

#[track_caller]
pub fn assert_mentions(message: &str, parts: &[&str]) {
    for part in parts {
        assert!(message.contains(part), "`{part}` is not in: {message}");
    }
}

/// A game for each format and each form of a column. It saves `C` as "Subject", and `make` is given the entities
/// "a" and "b". The entity "holder" has the last of the values.
pub fn games_with<C: Saveable>(make: impl Fn(Entity, Entity) -> C) -> Vec<App> {
    let mut games = Vec::new();
    for settings in both_formats() {
        for count in [1, 1001] {
            let mut app = bare_game();
            app.use_settings(settings.clone()).save_component_as::<C>("Subject");
            let (a, b) = (app.crowd().spawn("a", ()), app.spawn("b", ()));
            let others: Vec<_> = (1..count).map(|_| (Save, make(a, b))).collect();
            app.world_mut().spawn_batch(others);
            app.spawn("holder", make(a, b));
            games.push(app);
        }
    }
    games
}

#[track_caller]
pub fn assert_comes_back<C: Saveable + PartialEq + Debug>(make: impl Fn(Entity, Entity) -> C) {
    for mut app in games_with(&make) {
        let bytes = app.save();
        app.crowd().load(&bytes);
        assert_eq!(app.get("holder"), Some(&make(app.find("a"), app.find("b"))));
    }
}

#[track_caller]
pub fn assert_refused<C: Saveable>(cure: &str, make: impl Fn(Entity, Entity) -> C) {
    for mut app in games_with(make) {
        assert_mentions(&app.refusal(), &["Subject", cure]);
    }
}

/// Saves `Old`, and loads it as `New`, which differs only in lacking `#[entities]`.
#[track_caller]
pub fn assert_patch_fails<Old: Saveable, New: Saveable>(make: impl Fn(Entity, Entity) -> Old) {
    for mut old in games_with(make) {
        let mut new = bare_game();
        let error = new.save_component_as::<New>("Subject").world_mut().load_from_bytes(&old.save());
        assert_mentions(error.unwrap_err().message(), &["components.Subject", "#[entities]"]);
    }
}

/// Holds anything, and maps nothing.
#[derive(Component, Serialize, Deserialize, Debug, PartialEq)]
pub struct Unmapped<T: Send + Sync + 'static>(pub T);

/// Holds anything, and maps it.
#[derive(Component, Serialize, Deserialize, Debug, PartialEq)]
pub struct Mapped<T: MapEntities + Send + Sync + 'static>(#[entities] pub T);

/// A `u64` that takes only the values from `MIN` to `MAX`.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[serde(try_from = "u64", into = "u64")]
pub struct Ranged<const MIN: u64, const MAX: u64>(pub u64);

pub type Die = Ranged<1, 6>;

impl<const MIN: u64, const MAX: u64> TryFrom<u64> for Ranged<MIN, MAX> {
    type Error = &'static str;

    fn try_from(number: u64) -> Result<Self, Self::Error> {
        if (MIN..=MAX).contains(&number) { Ok(Self(number)) } else { Err("out of range") }
    }
}

impl<const MIN: u64, const MAX: u64> From<Ranged<MIN, MAX>> for u64 {
    fn from(ranged: Ranged<MIN, MAX>) -> Self {
        ranged.0
    }
}
