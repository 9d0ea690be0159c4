//! Random worlds come back isomorphic. Each entity has a name of its own, by which two worlds are compared.

use std::collections::BTreeMap;

use bevy_ecs::entity_disabling::Disabled;
use fastrand::Rng;

use crate::common::*;

#[serializable]
#[derive(Component, Serialize, Deserialize)]
struct Friends(#[entities] Vec<Entity>);

fn full_game(settings: &Settings) -> App {
    let mut app = game();
    app.save_component::<Friends>().use_settings(settings.clone());
    app
}

/// Spawns, links and despawns at random. Links may lead to entities that are unsaved or long gone.
fn play(world: &mut World, random: &mut Rng, turns: usize) {
    let mut known: Vec<Entity> =
        world.iter_entities().filter(EntityRef::contains::<Name>).map(|e| e.id()).collect();
    for _ in 0..turns {
        let mut new = world.spawn(Name::new(random.u64(..).to_string()));
        if random.u8(..8) > 0 {
            new.insert((Save, Health(random.u32(..))));
        }
        known.push(new.id());
        let [one, other, third] = [(); 3].map(|()| known[random.usize(..known.len())]);
        let is_alive = world.get_entity(other).is_ok();
        let mut ancestors = std::iter::successors(Some(other), |at| world.get(*at).map(ChildOf::parent));
        let may_adopt = is_alive && ancestors.all(|ancestor| ancestor != one);
        let Ok(mut entity) = world.get_entity_mut(one) else { continue };
        match random.u8(..10) {
            0..3 if may_adopt => _ = entity.insert(ChildOf(other)),
            3 | 4 if is_alive && one != other => {
                _ = entity.insert(Likes { whom: other, how_much: random.u8(..) })
            }
            5 => _ = entity.insert(Target(other)),
            6 => _ = entity.insert(Friends(vec![other, third, one])),
            7 => _ = entity.insert(Disabled),
            8 => entity.despawn(),
            _ => {
                if let Some(mut children) = entity.get_mut::<Children>() {
                    children.sort_by_cached_key(|_| random.u8(..));
                }
            }
        }
    }
}

/// Everything that is saved about each saved entity, with names in place of links.
fn describe(world: &World) -> BTreeMap<String, String> {
    let name_of = |entity: Entity| {
        let entity = world.get_entity(entity).ok().filter(EntityRef::contains::<Save>)?;
        Some(entity.get::<Name>().unwrap().to_string())
    };
    let mut described = BTreeMap::new();
    for entity in world.iter_entities().filter(EntityRef::contains::<Save>) {
        let children = entity.get::<Children>().into_iter().flat_map(|all| all.iter());
        let fans = entity.get::<LikedBy>().into_iter().flat_map(|all| all.iter());
        let facts = (
            entity.get::<Health>(),
            entity.contains::<Disabled>(),
            entity.get::<Target>().map(|target| name_of(target.0)),
            entity.get::<Friends>().map(|friends| friends.0.iter().copied().map(name_of).collect::<Vec<_>>()),
            entity.get::<ChildOf>().and_then(|link| name_of(link.parent())),
            entity.get::<Likes>().and_then(|likes| Some((name_of(likes.whom)?, likes.how_much))),
            children.filter_map(name_of).collect::<Vec<_>>(),
            fans.filter_map(name_of).collect::<Vec<_>>(),
        );
        assert!(described.insert(name_of(entity.id()).unwrap(), format!("{facts:?}")).is_none());
    }
    described
}

#[track_caller]
fn assert_no_link_reaches_a_stranger(world: &World) {
    for entity in world.iter_entities().filter(EntityRef::contains::<Save>) {
        let friends = entity.get::<Friends>().into_iter().flat_map(|friends| &friends.0);
        for link in friends.chain(entity.get::<Target>().map(|target| &target.0)) {
            assert!(world.get_entity(*link).ok().is_none_or(|linked| linked.contains::<Save>()));
        }
    }
}

#[test]
fn random_worlds_come_back_isomorphic() {
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let settings = &both_formats()[seed as usize % 2];
        // The first two are large enough for the long form of a column.
        let turns = if seed < 2 { 700 } else { random.usize(..200) };
        let mut app = full_game(settings);
        for round in 0..3 {
            play(app.world_mut(), &mut random, turns);
            let (expected, mut bytes) = (describe(app.world()), app.save());
            if round == 1 {
                // A build that knows hardly any of the types plays in between.
                let mut plain = bare_game();
                plain.use_settings(settings.clone()).crowd().load(&bytes);
                bytes = plain.save();
            }
            if round != 2 {
                app = full_game(settings);
                play(app.world_mut(), &mut random, 100);
            }
            app.load(&bytes);
            app.crowd();
            assert_eq!(describe(app.world()), expected, "seed {seed}, round {round}");
            assert_no_link_reaches_a_stranger(app.world());
        }
    }
}
