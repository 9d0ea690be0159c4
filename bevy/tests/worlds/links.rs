//! Entity references, hierarchies and relationships.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex, Weak};

use bevy_ecs::entity_disabling::Disabled;
use scylla_ser::polymorphic;
use serde::de::DeserializeOwned;

use crate::common::*;

#[test]
fn links_and_the_order_of_relationships_come_back_in_a_crowded_world() {
    for settings in both_formats() {
        let mut old = game();
        let parent = old.spawn("parent", ());
        let [a, b, c] = ["a", "b", "c"].map(|name| old.spawn(name, Target(parent)));
        old.world_mut().entity_mut(parent).add_children(&[c, a, b]);
        for (fan, how_much) in [(b, 1), (c, 2), (a, 3)] {
            old.world_mut().entity_mut(fan).insert(Likes { whom: parent, how_much });
        }

        let mut new = game();
        new.crowd().load(&old.use_settings(settings).save());
        assert_eq!(new.sources::<Children>("parent"), ["c", "a", "b"]);
        assert_eq!(new.sources::<LikedBy>("parent"), ["b", "c", "a"]);
        assert_eq!(new.get::<Likes>("a").unwrap().how_much, 3);
        assert_eq!(new.get("a"), Some(&Target(new.find("parent"))));
    }
}

#[test]
fn a_link_to_an_entity_that_is_not_saved_stays_dead() {
    let mut app = game();
    let unsaved = app.world_mut().spawn_empty().id();
    let despawned = app.spawn("gone", ());
    app.world_mut().despawn(despawned);
    let earlier_generation = Entity::from_index_and_generation(
        app.spawn("bystander", ()).index(),
        bevy_ecs::entity::EntityGeneration::from_bits(9),
    );
    let links = [unsaved, despawned, earlier_generation, Entity::from_bits(2), Entity::from_bits(3)];
    for (index, link) in links.into_iter().enumerate() {
        app.spawn(&index.to_string(), Target(link));
    }
    app.spawn("placeholder", Target(Entity::PLACEHOLDER));

    let bytes = app.save();
    assert_eq!(app.load(&bytes).dead_links, links.len());
    app.crowd();
    for index in 0..links.len() {
        let link = app.get::<Target>(&index.to_string()).unwrap().0;
        assert!(app.world_mut().commands().get_entity(link).is_err());
    }
    assert_eq!(app.get("placeholder"), Some(&Target(Entity::PLACEHOLDER)));
    assert_eq!(app.save(), bytes);
}

#[test]
fn unsaved_children_go_with_their_parent_and_unsaved_parents_stay() {
    let mut app = game();
    let stage = app.world_mut().spawn(Name::new("stage")).id();
    let actor = app.spawn("actor", ChildOf(stage));
    let shadow = app.world_mut().spawn(ChildOf(actor)).id();
    app.spawn("hat", ChildOf(actor));
    app.spawn("on the shadow", ChildOf(shadow));

    let bytes = app.save();
    assert_eq!(app.load(&bytes).dropped_relationships, 2);
    assert!(app.world().get_entity(shadow).is_err());
    assert_eq!(app.sources::<Children>("actor"), ["hat"]);
    assert!(app.get::<Children>("stage").is_none());
    assert!(app.get::<ChildOf>("actor").is_none() && app.get::<ChildOf>("on the shadow").is_none());
}

#[test]
fn a_long_chain_of_children_is_replaced() {
    let mut app = game();
    let mut parent = app.spawn("root", ());
    for _ in 0..5000 {
        parent = app.world_mut().spawn((Save, ChildOf(parent))).id();
    }
    let bytes = app.save();
    assert_eq!(app.load(&bytes).entities.len(), 5001);
    assert_eq!(app.save(), bytes);
}

#[test]
fn a_cycle_of_parents_is_refused_and_one_of_another_relationship_loads() {
    let mut app = game();
    let egg = app.spawn("egg", ());
    let hen = app.spawn("hen", (ChildOf(egg), Likes { whom: egg, how_much: 1 }));
    app.world_mut().entity_mut(egg).insert(Likes { whom: hen, how_much: 1 });
    let bytes = app.save();
    app.load(&bytes);
    assert_eq!([app.sources::<LikedBy>("egg"), app.sources::<LikedBy>("hen")], [["hen"], ["egg"]]);

    let [egg, hen] = ["egg", "hen"].map(|name| app.find(name));
    app.world_mut().entity_mut(egg).insert(ChildOf(hen));
    assert_mentions(&app.refusal(), &["`ChildOf`", "its own ancestor"]);
}

#[test]
fn disabled_entities_are_saved_and_replaced() {
    #[derive(Component, Serialize, Deserialize)]
    #[component(storage = "SparseSet")]
    struct Asleep;

    let mut app = game();
    app.save_component::<Asleep>().world_mut().register_disabling_component::<Asleep>();
    let parent = app.spawn("off", (Health(1), Disabled));
    app.spawn("asleep", (Health(2), Asleep, ChildOf(parent)));
    app.spawn("on", (Health(3), ChildOf(parent)));

    let bytes = app.save();
    app.load(&bytes);
    assert_eq!(["off", "asleep", "on"].map(|name| app.get::<Health>(name).unwrap().0), [1, 2, 3]);
    assert_eq!(["off", "asleep", "on"].map(|name| app.get::<Disabled>(name).is_some()), [true, false, false]);
    assert!(app.get::<Asleep>("asleep").is_some());
    assert_eq!(app.sources::<Children>("off"), ["asleep", "on"]);
}

#[polymorphic]
trait Order: Send + Sync {
    fn subject(&mut self) -> &mut Entity;
}

#[derive(Serialize, Deserialize)]
struct Attack(Entity);

#[polymorphic]
impl Order for Attack {
    fn subject(&mut self) -> &mut Entity {
        &mut self.0
    }
}

#[serializable]
#[derive(Component, Serialize, Deserialize)]
#[component(map_entities)]
struct Squad {
    leader: Arc<Mutex<Entity>>,
    order: Box<dyn Order>,
}

impl MapEntities for Squad {
    fn map_entities<E: EntityMapper>(&mut self, mapper: &mut E) {
        self.leader.lock().unwrap().map_entities(mapper);
        self.order.subject().map_entities(mapper);
    }
}

#[test]
fn links_behind_shared_pointers_and_trait_objects_are_mapped_once() {
    for settings in both_formats() {
        let mut app = game();
        app.save_component::<Squad>().use_settings(settings);
        let (captain, foe) = (app.spawn("captain", ()), app.spawn("foe", ()));
        let leader = Arc::new(Mutex::new(captain));
        for name in ["a", "b"] {
            app.spawn(name, Squad { leader: leader.clone(), order: Box::new(Attack(foe)) });
        }
        let bytes = app.save();
        assert_eq!(*leader.lock().unwrap(), captain);

        app.crowd().load(&bytes);
        let (a, b) = (app.get::<Squad>("a").unwrap(), app.get::<Squad>("b").unwrap());
        assert!(Arc::ptr_eq(&a.leader, &b.leader));
        assert_eq!(*a.leader.lock().unwrap(), app.find("captain"));
        let (a, foe) = (app.find("a"), app.find("foe"));
        assert_eq!(*app.world_mut().get_mut::<Squad>(a).unwrap().order.subject(), foe);
    }
}

#[test]
fn a_weak_pointer_may_lead_into_a_later_column() {
    #[serializable]
    #[derive(Component, Serialize, Deserialize)]
    struct Admirer(Weak<Mutex<Entity>>);

    let mut app = game();
    let captain = app.save_component::<Admirer>().save_component::<Squad>().spawn("captain", ());
    let leader = Arc::new(Mutex::new(captain));
    app.spawn("fan", Admirer(Arc::downgrade(&leader)));
    app.spawn("squad", Squad { leader, order: Box::new(Attack(captain)) });
    let bytes = app.save();
    app.load(&bytes);
    let admired = app.get::<Admirer>("fan").unwrap().0.upgrade().unwrap();
    assert!(Arc::ptr_eq(&admired, &app.get::<Squad>("squad").unwrap().leader));
    assert_eq!(*admired.lock().unwrap(), app.find("captain"));
}

#[test]
fn the_keys_of_a_map_in_a_resource_are_mapped() {
    #[derive(Resource, MapEntities, Serialize, Deserialize)]
    struct Threat(#[entities] BTreeMap<Entity, Option<Entity>>);

    for settings in both_formats() {
        let mut app = game();
        let [wolf, deer] = ["wolf", "deer"].map(|name| app.spawn(name, ()));
        let [first, second] = [(); 2].map(|()| app.world_mut().spawn_empty().id());
        let threat = Threat([(wolf, Some(deer)), (first, None), (second, None)].into());
        let bytes = app.save_resource::<Threat>().insert_resource(threat).use_settings(settings).save();
        app.load(&bytes);
        let threat = &app.world().resource::<Threat>().0;
        assert_eq!((threat.len(), threat[&app.find("wolf")]), (3, Some(app.find("deer"))));
    }
}

/// Holds anything, and maps nothing.
#[serializable]
#[derive(Component, Serialize, Deserialize)]
struct Holder<T: Send + Sync + 'static>(T);

fn game_with<T: Serialize + DeserializeOwned + Send + Sync + 'static>(
    count: usize,
    make: impl Fn(Entity) -> T,
) -> App {
    let mut app = game();
    app.crowd().save_component_as::<Holder<T>>("Careless");
    let other = app.spawn("other", ());
    for _ in 0..count {
        app.spawn("holder", (Holder(make(other)), Target(other)));
    }
    app
}

#[test]
fn an_entity_that_is_not_visited_is_refused_wherever_it_hides() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct BehindPointer(Arc<Entity>);

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Aim {
        At(Entity),
        /// This takes whatever is no entity, so the load of a wrong one does not fail.
        Angle(f64),
    }

    for count in [1, 20, 1100] {
        let games = [
            game_with(count, |entity| entity),
            game_with(count, |entity| (7u8, Some(entity))),
            game_with(count, |entity| vec![entity; 9]),
            game_with(count, |entity| BTreeMap::from([(entity, 1)])),
            game_with(count, |entity| BehindPointer(Arc::new(entity))),
            game_with(count, |entity| Box::new(Attack(entity)) as Box<dyn Order>),
            game_with(count, Aim::At),
            game_with(count, |_| Entity::from_raw_u32(50_000).unwrap()),
        ];
        for mut app in games {
            assert_mentions(&app.refusal(), &["components.Careless", "#[entities]"]);
        }
    }
}

#[test]
fn one_unvisited_field_is_refused_beside_a_visited_one() {
    #[derive(Resource, MapEntities, Serialize, Deserialize)]
    struct Duel {
        #[entities]
        attacker: Entity,
        defender: Entity,
    }

    let mut app = game();
    let both = app.spawn("both", ());
    app.save_resource::<Duel>().insert_resource(Duel { attacker: both, defender: both });
    assert_mentions(&app.refusal(), &["resources.Duel.defender", "#[entities]"]);
}

#[test]
fn a_number_with_the_bits_of_an_entity_is_only_a_number() {
    #[derive(Serialize, Deserialize, Clone)]
    #[serde(try_from = "u64", into = "u64")]
    struct Narrow(u32);

    impl TryFrom<u64> for Narrow {
        type Error = std::num::TryFromIntError;

        fn try_from(wide: u64) -> Result<Self, Self::Error> {
            wide.try_into().map(Self)
        }
    }

    impl From<Narrow> for u64 {
        fn from(narrow: Narrow) -> Self {
            narrow.0.into()
        }
    }

    let games = [
        game_with(20, |entity| (entity.to_bits(), u32::MAX, u64::MAX, -1i64)),
        game_with(20, |entity| NonZeroU64::new(entity.to_bits())),
        game_with(20, |entity| BTreeMap::from([(entity.to_bits(), 1), (entity.to_bits() - 1, 2)])),
        game_with(20, |_| Narrow(u32::MAX)),
    ];
    for mut app in games {
        let bytes = app.save();
        app.load(&bytes);
        assert_eq!(app.save(), bytes);
    }
}

#[test]
fn a_link_that_another_variant_would_take_is_refused() {
    #[derive(Component, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Aim {
        Lane(u8),
        At(#[entities] Entity),
    }

    let mut app = game();
    let foe = app.save_component_as::<Aim>("Aim").spawn("foe", Aim::Lane(1));
    app.spawn("archer", Aim::At(foe));
    assert_mentions(&app.refusal(), &["untagged"]);
}

#[test]
fn a_mapping_that_would_end_the_sharing_of_a_pointer_is_refused() {
    #[serializable]
    #[derive(Component, Serialize, Deserialize)]
    #[component(map_entities)]
    struct Route(Arc<Vec<Entity>>);

    impl MapEntities for Route {
        fn map_entities<E: EntityMapper>(&mut self, mapper: &mut E) {
            Arc::make_mut(&mut self.0).map_entities(mapper);
        }
    }

    let mut app = game();
    let stop = app.save_component::<Route>().spawn("stop", ());
    app.spawn("a", Route(Arc::new(vec![stop])));
    let bytes = app.save();
    app.load(&bytes);
    let stops = app.get::<Route>("a").unwrap().0.clone();
    assert_eq!(*stops, [app.find("stop")]);

    app.spawn("b", Route(stops));
    assert_mentions(&app.refusal(), &["Arc::make_mut", "Mutex"]);
}
