//! A link in each kind of container: it comes back with `#[entities]`, and is refused without.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::Arc;

use bevy_ecs::entity::{EntityHashMap, EntityHashSet};
use bevy_platform::collections::HashMap;
use scylla_ser::polymorphic;
use serde::de::DeserializeOwned;

use crate::common::*;

#[derive(Resource, MapEntities, Serialize, Deserialize, Debug, PartialEq)]
struct MappedResource<T: MapEntities + Send + Sync + 'static>(#[entities] T);

#[derive(Resource, Serialize, Deserialize)]
struct UnmappedResource<T: Send + Sync + 'static>(T);

#[track_caller]
fn assert_needs_mapping<T>(make: fn(Entity, Entity) -> T)
where
    T: MapEntities + Serialize + DeserializeOwned + PartialEq + Debug + Send + Sync + 'static,
{
    assert_comes_back(|a, b| Mapped(make(a, b)));
    assert_refused("#[entities]", |a, b| Unmapped(make(a, b)));

    for settings in both_formats() {
        let mut app = bare_game();
        let (a, b) = (app.use_settings(settings).spawn("a", ()), app.spawn("b", ()));
        app.save_resource_as::<MappedResource<T>>("Mapped").insert_resource(MappedResource(make(a, b)));
        let bytes = app.save();
        app.crowd().load(&bytes);
        let (a, b) = (app.find("a"), app.find("b"));
        assert_eq!(app.world().resource::<MappedResource<T>>().0, make(a, b));

        app.save_resource_as::<UnmappedResource<T>>("Lost").insert_resource(UnmappedResource(make(a, b)));
        assert_mentions(&app.refusal(), &["resources.Lost", "#[entities]"]);
    }
}

#[test]
fn a_link_in_an_option_needs_mapping() {
    assert_needs_mapping(|a, _| vec![None, Some(Some(a)), Some(None)]);
}

#[test]
fn the_keys_of_a_map_need_mapping() {
    assert_needs_mapping(|a, b| HashMap::<_, _>::from_iter([(a, ()), (b, ())]));
    assert_needs_mapping(|a, b| BTreeMap::from([(a, b), (b, a)]));
    assert_refused("#[entities]", |a, b| Unmapped(EntityHashMap::from([(a, 1u64), (b, 2)])));
    assert_refused("#[entities]", |a, _| Unmapped(std::collections::HashMap::from([(a, 1u8)])));
}

#[test]
fn the_keys_of_an_entity_hash_map_come_back() {
    #[derive(Component, Serialize, Deserialize, Debug, PartialEq)]
    #[component(map_entities)]
    struct Threat(EntityHashMap<u64>);

    impl MapEntities for Threat {
        fn map_entities<E: EntityMapper>(&mut self, mapper: &mut E) {
            self.0 = self.0.drain().map(|(foe, threat)| (mapper.get_mapped(foe), threat)).collect();
        }
    }

    assert_comes_back(|a, b| Threat(EntityHashMap::from([(a, 2), (b, 3)])));
}

#[test]
fn the_members_of_a_set_need_mapping() {
    #[derive(Component, Serialize, Deserialize, Debug, PartialEq)]
    struct Seen(#[entities] EntityHashSet);

    assert_needs_mapping(|a, b| BTreeSet::from([a, b]));
    assert_comes_back(|a, b| Seen(EntityHashSet::from([a, b])));
    assert_refused("#[entities]", |a, b| Unmapped(EntityHashSet::from([a, b])));
}

#[test]
fn a_link_behind_a_pointer_needs_mapping() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Behind(Arc<Entity>);

    impl MapEntities for Behind {
        fn map_entities<E: EntityMapper>(&mut self, mapper: &mut E) {
            Arc::make_mut(&mut self.0).map_entities(mapper);
        }
    }

    assert_needs_mapping(|a, _| Behind(Arc::new(a)));
}

#[polymorphic]
trait Spell: Debug + Send + Sync {
    fn victim(&self) -> Entity;
    fn aim(&mut self, victim: Entity);
}

#[derive(Serialize, Deserialize, Debug)]
struct Curse {
    pips: Die,
    victim: Entity,
}

#[polymorphic]
impl Spell for Curse {
    fn victim(&self) -> Entity {
        self.victim
    }

    fn aim(&mut self, victim: Entity) {
        self.victim = victim;
    }
}

#[test]
fn a_link_in_a_trait_object_needs_mapping() {
    #[derive(Serialize, Deserialize, Debug)]
    struct Cast(Box<dyn Spell>);

    impl PartialEq for Cast {
        fn eq(&self, other: &Self) -> bool {
            self.0.victim() == other.0.victim()
        }
    }

    impl MapEntities for Cast {
        fn map_entities<E: EntityMapper>(&mut self, mapper: &mut E) {
            self.0.aim(mapper.get_mapped(self.0.victim()));
        }
    }

    assert_needs_mapping(|victim, _| Cast(Box::new(Curse { pips: Ranged(2), victim })));
}

#[test]
fn a_link_under_flatten_or_a_tag_needs_mapping() {
    #[serializable]
    #[derive(MapEntities, Serialize, Deserialize, Debug, PartialEq)]
    struct Leash {
        #[entities]
        holders: BTreeMap<Entity, Entity>,
    }

    #[serializable]
    #[derive(MapEntities, Serialize, Deserialize, Debug, PartialEq)]
    struct Dog {
        age: u64,
        #[entities]
        #[serde(flatten)]
        leash: Leash,
    }

    #[serializable]
    #[derive(MapEntities, Serialize, Deserialize, Debug, PartialEq)]
    #[serde(tag = "kind")]
    enum Marked {
        Guard {
            #[entities]
            ward: Entity,
        },
    }

    #[derive(MapEntities, Serialize, Deserialize, Debug, PartialEq)]
    #[serde(tag = "kind")]
    enum Plain {
        Guard {
            #[entities]
            ward: Entity,
        },
    }

    assert_needs_mapping(|a, b| Dog { age: 2, leash: Leash { holders: [(a, b)].into() } });
    assert_needs_mapping(|ward, _| Marked::Guard { ward });
    assert_needs_mapping(|ward, _| Plain::Guard { ward });
}

#[test]
fn a_link_in_a_flattened_option_needs_mapping() {
    #[derive(MapEntities, Serialize, Deserialize, Debug, PartialEq)]
    struct Rider {
        #[entities]
        rider: Entity,
    }

    #[derive(MapEntities, Serialize, Deserialize, Debug, PartialEq)]
    struct Horse {
        #[entities]
        #[serde(flatten)]
        saddle: Option<Rider>,
    }

    let horse = |rider, _| Horse { saddle: Some(Rider { rider }) };
    assert_needs_mapping(horse);
    assert_patch_fails::<_, Unmapped<Horse>>(|a, b| Mapped(horse(a, b)));
}

#[test]
fn keys_that_were_kept_as_unknown_come_back_after_a_change_of_format() {
    type Threat = Mapped<BTreeMap<Entity, Entity>>;

    for (mut old, format) in games_with(|a, b| Mapped(BTreeMap::from([(a, b)]))).into_iter().zip([1, 1, 0, 0])
    {
        let mut without_mod = bare_game();
        without_mod.use_settings(both_formats()[format].clone()).load(&old.save());
        let mut new = bare_game();
        new.save_component_as::<Threat>("Subject").crowd().load(&without_mod.save());
        assert_eq!(new.get::<Threat>("holder").unwrap().0, [(new.find("a"), new.find("b"))].into());
    }
}
