//! Required components, hooks and observers during a load.

use std::sync::{Arc, Mutex};

use bevy_ecs::entity_disabling::Disabled;
use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::world::DeferredWorld;
use scylla_ser_bevy::ApplyingSave;

use crate::common::*;

#[derive(Component, Serialize, Deserialize)]
#[require(Save, Health(100))]
struct Knight(u8);

#[derive(Component, Serialize, Deserialize)]
struct Monster;

#[derive(Resource, Default)]
struct Seen(Vec<u32>);

#[test]
fn a_required_component_keeps_its_saved_value_or_its_absence() {
    let mut app = bare_game();
    app.save_component::<Knight>().save_component::<Health>().init_resource::<Seen>();
    app.spawn("hurt", (Knight(1), Health(7)));
    let ghost = app.spawn("ghost", Knight(2));
    app.world_mut().entity_mut(ghost).remove::<Health>();
    let bytes = app.save();

    app.add_observer(|added: On<Insert<Health>>, all: Query<&Health>, mut seen: ResMut<Seen>| {
        seen.0.push(all.get(added.entity).unwrap().0);
    });
    app.load(&bytes);
    assert_eq!((app.get("hurt"), app.get::<Health>("ghost")), (Some(&Health(7)), None));
    assert_eq!(app.world().resource::<Seen>().0, [7, 100]);
}

#[test]
fn a_requirement_that_a_patch_adds_is_supplied() {
    #[derive(Component, Serialize, Deserialize)]
    #[serde(rename = "Knight")]
    struct OldKnight(u8);

    let mut old = game();
    old.save_component::<OldKnight>().spawn("knight", OldKnight(1));
    old.spawn("other", Health(3));
    let mut new = game();
    new.save_component::<Knight>().load(&old.save());
    assert_eq!(new.get("knight"), Some(&Health(100)));
}

#[test]
fn an_entity_that_was_enabled_against_a_requirement_stays_enabled() {
    #[derive(Component, Serialize, Deserialize)]
    #[require(Disabled)]
    struct Pooled;

    let mut app = game();
    let entity = app.save_component::<Pooled>().spawn("in use", Pooled);
    app.world_mut().entity_mut(entity).remove::<Disabled>();
    let bytes = app.save();
    app.load(&bytes);
    assert!(app.get::<Disabled>("in use").is_none());
}

#[test]
fn the_observer_of_a_marker_runs_once_and_sees_the_loaded_data() {
    let mut app = bare_game();
    app.save_component::<Monster>()
        .save_component::<Health>()
        .save_component::<Target>()
        .save_resource::<Score>();
    let prey = app.init_resource::<Seen>().spawn("prey", Health(4));
    app.insert_resource(Score(30)).spawn("wolf", (Monster, Target(prey), Disabled));
    let bytes = app.save();

    app.insert_resource(Score(0)).add_observer(
        |added: On<Add<Monster>>,
         targets: Query<&Target>,
         all: Query<&Health>,
         score: Res<Score>,
         mut seen: ResMut<Seen>| {
            seen.0.push(score.0 + all.get(targets.get(added.entity).unwrap().0).unwrap().0);
        },
    );
    app.load(&bytes);
    assert_eq!(app.world().resource::<Seen>().0, [34]);
}

#[test]
fn a_saved_value_wins_over_what_an_observer_gives_to_new_entities() {
    #[derive(Component)]
    struct Sprite;

    let mut app = game();
    app.save_component::<Monster>().init_resource::<Score>();
    app.add_observer(|added: On<Add<Monster>>, mut commands: Commands, mut score: ResMut<Score>| {
        score.0 += 1;
        commands.entity(added.entity).insert((Health(100), Sprite));
    });
    app.add_observer(|_: On<Despawn<Monster>>, mut score: ResMut<Score>| score.0 += 50);
    let wolf = app.spawn("wolf", Monster);
    app.world_mut().entity_mut(wolf).insert(Health(9));

    let bytes = app.save();
    app.load(&bytes);
    assert_eq!((app.get("wolf"), app.world().resource()), (Some(&Health(9)), &Score(1)));
    assert!(app.get::<Sprite>("wolf").is_some());
}

#[test]
fn a_saved_value_wins_over_the_hook_of_its_own_type() {
    #[derive(Component, Serialize, Deserialize)]
    #[component(on_add = fill_up)]
    struct Tank(u32);

    fn fill_up(mut world: DeferredWorld<'_>, context: HookContext) {
        world.get_mut::<Tank>(context.entity).unwrap().0 = 100;
    }

    let mut app = game();
    let truck = app.save_component::<Tank>().spawn("truck", Tank(0));
    app.world_mut().entity_mut(truck).insert(Tank(12));
    let bytes = app.save();
    app.load(&bytes);
    assert_eq!(app.get::<Tank>("truck").unwrap().0, 12);
}

#[test]
fn a_value_that_is_given_back_still_shares_its_pointers() {
    #[serializable]
    #[derive(Component, Serialize, Deserialize, Default)]
    struct Larder(Arc<Mutex<u32>>);

    let mut app = game();
    app.save_component::<Monster>().save_component::<Larder>();
    let food = Arc::new(Mutex::new(8));
    app.spawn("wolf", (Monster, Larder(food.clone())));
    app.spawn("den", Larder(food));
    let bytes = app.save();

    app.add_observer(|added: On<Add<Monster>>, mut commands: Commands| {
        commands.entity(added.entity).insert(Larder::default());
    });
    app.load(&bytes);
    let [wolf, den] = ["wolf", "den"].map(|name| &app.get::<Larder>(name).unwrap().0);
    assert!(Arc::ptr_eq(wolf, den));
    assert_eq!(*wolf.lock().unwrap(), 8);
}

#[test]
fn what_a_hook_puts_in_a_skipped_field_stays() {
    #[derive(Resource, Serialize, Deserialize, Default)]
    struct Level {
        heights: std::collections::HashMap<u32, u32>,
        #[serde(skip)]
        tiles: Vec<Entity>,
    }

    #[derive(Component, Serialize, Deserialize)]
    #[component(on_add = index_tile)]
    struct Tile;

    fn index_tile(mut world: DeferredWorld<'_>, context: HookContext) {
        world.resource_mut::<Level>().tiles.push(context.entity);
    }

    let mut app = game();
    let level = Level { heights: (0..30).zip(1..).collect(), tiles: Vec::new() };
    app.save_component::<Tile>().save_resource::<Level>().insert_resource(level).spawn("tile", Tile);
    let bytes = app.save();
    app.load(&bytes);
    assert_eq!(app.world().resource::<Level>().tiles, [app.find("tile")]);
}

#[test]
fn observers_may_spawn_and_despawn_during_a_load() {
    let mut app = game();
    app.save_component::<Monster>().spawn("wolf", (Monster, Health(1)));
    app.spawn("doomed", Health(0));
    let bytes = app.save();

    app.add_observer(|_: On<Despawn<Monster>>, mut commands: Commands| {
        _ = commands.spawn((Save, Name::new("loot")))
    });
    app.add_observer(|added: On<Add<Health>>, all: Query<&Health>, mut commands: Commands| {
        if all.get(added.entity).unwrap().0 == 0 {
            commands.entity(added.entity).despawn();
        }
    });
    app.add_observer(|_: On<Add<Monster>>, load: Option<Res<ApplyingSave>>| assert!(load.is_some()));
    app.load(&bytes);
    let mut names = app.world_mut().query::<&Name>();
    assert_eq!(names.iter(app.world()).map(Name::as_str).collect::<Vec<_>>(), ["wolf"]);
    assert!(!app.world().contains_resource::<ApplyingSave>());
}

#[test]
fn a_save_that_an_observer_asks_for_during_a_load_has_the_whole_world() {
    let mut app = game();
    app.insert_resource(Score(3)).spawn("hero", Health(5));
    let bytes = app.save();
    app.add_observer(|_: On<Despawn<Health>>, mut commands: Commands| commands.queue(SaveWorld::bytes()));
    app.load(&bytes);
    app.world_mut().wait_for_saves();
    assert_eq!(drain::<SavedBytes>(&mut app)[0].bytes, bytes);
}

#[test]
fn an_observer_finds_all_that_nothing_observes() {
    #[derive(Component, Serialize, Deserialize)]
    struct Kind(u8);

    let mut app = bare_game();
    app.save_component::<Kind>().save_component::<Monster>().save_component::<Health>();
    let cave = app.init_resource::<Seen>().spawn("cave", ());
    app.spawn("wolf", (Kind(1), Monster, Health(6), ChildOf(cave)));
    let bytes = app.save();

    app.add_observer(
        |added: On<Add<Kind>>,
         all: Query<&Health, (With<Monster>, With<ChildOf>)>,
         mut seen: ResMut<Seen>| {
            seen.0.extend(all.get(added.entity).map(|health| health.0));
        },
    );
    app.load(&bytes);
    assert_eq!(app.world().resource::<Seen>().0, [6]);
}

#[test]
fn an_observer_of_all_that_it_reads_finds_it_once() {
    let mut app = game();
    app.save_component::<Monster>().init_resource::<Seen>().spawn("wolf", (Monster, Health(6)));
    let bytes = app.save();

    app.add_observer(
        |added: On<Add<(Monster, Health)>>, all: Query<&Health, With<Monster>>, mut seen: ResMut<Seen>| {
            seen.0.extend(all.get(added.entity).map(|health| health.0));
        },
    );
    app.load(&bytes);
    assert_eq!(app.world().resource::<Seen>().0, [6]);
}

#[test]
fn a_removed_requirement_that_is_not_registered_is_refused() {
    let mut app = bare_game();
    let corpse = app.save_component::<Knight>().spawn("corpse", Knight(1));
    app.save();
    app.world_mut().entity_mut(corpse).remove::<Health>();
    assert_mentions(&app.refusal(), &["`Knight` requires", "save_component"]);
}
