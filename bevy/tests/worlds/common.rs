//! A small game that the tests share.

pub use bevy_app::App;
pub use bevy_ecs::entity::MapEntities;
pub use bevy_ecs::prelude::*;
pub use scylla_ser::{ErrorKind, Settings, Value, serializable};
pub use scylla_ser_bevy::LoadReport;
pub use scylla_ser_bevy::prelude::*;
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
