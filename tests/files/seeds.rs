//! Files, the check and the report, for a value that loads with a seed.

use scylla_ser::{ErrorKind, Settings, serializable};
use serde::de::{DeserializeSeed, Error};
use serde::{Deserialize, Deserializer, Serialize};

use crate::common::*;

#[serializable(version = 2)]
#[migration(from = 1, to = 2, renames = [("kind", "species")])]
#[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
struct Entity {
    species: String,
}

/// It has no `Deserialize`.
#[derive(Serialize, Debug, PartialEq)]
struct World(Vec<Entity>);

/// Refuses the species that it does not know, and leaves out ghosts.
#[derive(Clone, Copy)]
struct Registry<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for Registry<'_> {
    type Value = World;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<World, D::Error> {
        let mut entities = Vec::<Entity>::deserialize(deserializer)?;
        entities.retain(|entity| entity.species != "ghost");
        match entities.iter().find(|entity| !self.0.contains(&entity.species.as_str())) {
            Some(entity) => Err(D::Error::custom(format_args!("no species {}", entity.species))),
            None => Ok(World(entities)),
        }
    }
}

const REGISTRY: Registry<'static> = Registry(&["wolf", "deer"]);

fn world(species: &[&str]) -> World {
    World(species.iter().map(|&species| Entity { species: species.into() }).collect())
}

fn all_settings() -> Vec<Settings> {
    let compressed = [
        #[cfg(feature = "compression")]
        Settings::compact_binary().compress(true),
    ];
    presets().into_iter().chain(compressed).collect()
}

#[test]
fn a_seed_saves_loads_packs_and_unpacks() {
    let (folder, world) = (tempfile::tempdir().unwrap(), world(&["wolf", "deer"]));
    let path = folder.path().join("slot");
    for settings in all_settings() {
        settings.save_seed(REGISTRY, &path, &world).unwrap();
        assert_eq!(settings.load_seed(REGISTRY, &path).unwrap(), world);
        let file = settings.pack_seed(REGISTRY, &world).unwrap();
        assert_eq!(file, std::fs::read(&path).unwrap());
        assert_eq!(settings.unpack_seed(REGISTRY, &file).unwrap(), world);
        assert_eq!(settings.from_value_seed(REGISTRY, settings.to_value(&world).unwrap()).unwrap(), world);
    }
    assert_eq!(REGISTRY.deserialize(scylla_ser::to_value(&world).unwrap()).unwrap(), world);
}

#[test]
fn what_the_seed_would_refuse_or_lose_is_not_written() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("slot");
    for settings in all_settings() {
        let error = settings.save_seed(REGISTRY, &path, &world(&["bear"])).unwrap_err();
        assert_error(&error, ErrorKind::Data, "", &["would not load", "no species bear"]);
        let haunted = world(&["wolf", "ghost"]);
        let error = settings.save_seed(REGISTRY, &path, &haunted).unwrap_err();
        assert_error(&error, ErrorKind::Data, "", &["2 elements would load as 1"]);
        assert!(!path.exists() && settings.check_shape(false).pack_seed(REGISTRY, &haunted).is_ok());
    }
}

#[test]
fn the_check_runs_on_another_thread_with_a_seed_that_borrows() {
    let settings = Settings::compact_binary();
    let snapshot = settings.snapshot_seed(&world(&["wolf"])).unwrap();
    let packing = std::thread::spawn(move || {
        let species = String::from("wolf");
        assert!(snapshot.clone().check(Registry(&[])).is_err());
        snapshot.check(Registry(&[&species]))?.pack()
    });
    assert_eq!(settings.unpack_seed(REGISTRY, &packing.join().unwrap().unwrap()).unwrap(), world(&["wolf"]));
}

#[test]
fn a_seeded_load_has_a_report() {
    let (folder, settings) = (tempfile::tempdir().unwrap(), Settings::default());
    let (path, old) = (folder.path().join("slot"), br#"[{"kind":"wolf","fleas":3}]"#);
    std::fs::write(&path, old).unwrap();
    for loaded in [
        settings.load_seed_with_report(REGISTRY, &path),
        settings.deserialize_seed_with_report(REGISTRY, old),
    ] {
        let (loaded, report) = loaded.unwrap();
        assert_eq!(loaded, world(&["wolf"]));
        assert_eq!(
            report.to_string(),
            "migrated 1 Entity from version 1 to 2 (renames)\nignored `fleas` in 1 Entity\n"
        );
    }
}
