//! Links that an adapter stores in a form of its own.

use std::collections::BTreeMap;
use std::fmt::Debug;

use bevy_ecs::entity::{EntityGeneration, EntityIndex};
use bevy_reflect::{GetTypeRegistration, Reflect};
use serde::de::DeserializeOwned;

use crate::common::*;

/// Declares a link that is stored as another type.
macro_rules! stored_as {
    ($name:ident, $stored:ty, $text:literal, $store:expr, $load:expr) => {
        #[derive(
            MapEntities, Reflect, Serialize, Deserialize, Clone, Debug, PartialEq, Eq, PartialOrd, Ord,
        )]
        #[serde(from = $text, into = $text)]
        struct $name(#[entities] Entity);

        impl From<$name> for $stored {
            fn from(link: $name) -> Self {
                let store: fn(Entity) -> Self = $store;
                store(link.0)
            }
        }

        impl From<$stored> for $name {
            fn from(stored: $stored) -> Self {
                let load: fn($stored) -> Entity = $load;
                Self(load(stored))
            }
        }
    };
}

fn join((index, generation): (u32, u32)) -> Entity {
    let index = EntityIndex::from_raw_u32(index).unwrap();
    Entity::from_index_and_generation(index, EntityGeneration::from_bits(generation))
}

stored_as!(Text, String, "String", |link| link.to_bits().to_string(), |text| {
    Entity::from_bits(text.parse().unwrap())
});
stored_as!(Pair, (u32, u32), "(u32, u32)", |link| (link.index_u32(), link.generation().to_bits()), join);
stored_as!(
    Short,
    (u16, u32),
    "(u16, u32)",
    |link| (link.index_u32() as u16, link.generation().to_bits()),
    |pair| { join((pair.0.into(), pair.1)) }
);
stored_as!(Index, u32, "u32", |link| link.index_u32(), |index| join((index, 0)));
stored_as!(
    Young,
    (u32, u16),
    "(u32, u16)",
    |link| (link.index_u32(), link.generation().to_bits() as u16),
    |pair| { join((pair.0, pair.1.into())) }
);
stored_as!(Bits, u64, "u64", Entity::to_bits, Entity::from_bits);
stored_as!(Lenient, u64, "u64", Entity::to_bits, |bits| {
    Entity::try_from_bits(bits).unwrap_or(Entity::PLACEHOLDER)
});

#[derive(Component, Reflect, Serialize, Deserialize)]
struct Reflected<T>(T);

#[track_caller]
fn assert_reflection_refuses<T>(make: fn(Entity, Entity) -> T)
where
    Reflected<T>: Saveable + GetTypeRegistration,
    T: MapEntities + Serialize + DeserializeOwned + PartialEq + Debug + Send + Sync + 'static,
{
    assert_comes_back(|a, b| Mapped(make(a, b)));
    for mut app in games_with(|a, b| Reflected(make(a, b))) {
        let refusal = app.register_type::<Reflected<T>>().refusal();
        assert_mentions(&refusal, &["components.Subject", "#[entities]"]);
    }
    for mut old in games_with(|a, b| Mapped(make(a, b))) {
        let mut new = bare_game();
        new.register_type::<Reflected<T>>().save_component_as::<Reflected<T>>("Subject");
        let error = new.world_mut().load_from_bytes(&old.save()).unwrap_err();
        assert_mentions(error.message(), &["components.Subject", "#[entities]"]);
    }
}

#[test]
fn reflection_finds_an_unvisited_link_in_any_form() {
    assert_reflection_refuses(|a, _| Text(a));
    assert_reflection_refuses(|a, _| vec![None, Some([Pair(a)])]);
    assert_reflection_refuses(|a, _| BTreeMap::from([(Text(a), ())]));
}

#[test]
fn an_unvisited_link_that_an_adapter_stores_as_its_bits_is_refused() {
    assert_refused("#[entities]", |a, _| Unmapped(Bits(a)));
    assert_refused("#[entities]", |a, _| Unmapped(Lenient(a)));
    assert_comes_back(|a, _| Mapped([Bits(a), Bits(Entity::PLACEHOLDER)]));
    assert_patch_fails::<_, Unmapped<Bits>>(|a, _| Mapped(Bits(a)));
}

#[test]
fn a_form_that_cannot_hold_every_entity_is_refused() {
    assert_refused("to_bits", |a, _| Mapped(Short(a)));
    assert_refused("to_bits", |a, _| Mapped(Index(a)));
    assert_refused("to_bits", |a, b| Mapped([Young(a), Young(b)]));
}

#[test]
fn reflection_names_the_field_in_a_resource() {
    #[derive(Resource, MapEntities, Reflect, Serialize, Deserialize)]
    struct Duel {
        #[entities]
        attacker: Text,
        seconds: Vec<Option<Pair>>,
    }

    let mut app = bare_game();
    let both = app.register_type::<Duel>().save_resource::<Duel>().spawn("both", ());
    app.insert_resource(Duel { attacker: Text(both), seconds: vec![None, Some(Pair(both))] });
    assert_mentions(&app.refusal(), &["resources.Duel", "`seconds`", "#[entities]"]);
}

#[test]
fn reflection_passes_visited_links_skipped_fields_and_text_that_looks_like_a_link() {
    #[derive(Component, Reflect, Serialize, Deserialize)]
    #[reflect(no_field_bounds)]
    struct Plan {
        #[entities]
        goal: Text,
        #[serde(skip)]
        seen: Vec<Entity>,
        #[serde(skip, default = "dummy")]
        nearest: Entity,
        unset: Entity,
        note: String,
        fallbacks: Vec<Plan>,
    }

    fn dummy() -> Entity {
        Entity::from_raw_u32(0).unwrap()
    }

    let plan = |a: Entity, b| Plan {
        goal: Text(a),
        seen: vec![b],
        nearest: b,
        unset: Entity::PLACEHOLDER,
        note: format!("{a} {}", a.to_bits()),
        fallbacks: Vec::new(),
    };
    for mut app in games_with(plan) {
        let bytes = app.register_type::<Plan>().save();
        app.load(&bytes);
        assert_eq!(app.get::<Plan>("holder").unwrap().goal, Text(app.find("a")));
    }
}

#[test]
fn a_visited_link_in_another_form_does_not_stand_in_for_an_unvisited_one() {
    #[derive(Component, Serialize, Deserialize)]
    struct Feud {
        #[entities]
        foe: Option<Text>,
        last_foe: Option<Entity>,
    }

    assert_refused("#[entities]", |a, _| Feud { foe: Some(Text(a)), last_foe: Some(a) });
}
