//! The parts of a save or load that need no world, and so can run on another thread.

use std::sync::Arc;

use bevy_ecs::prelude::*;
use scylla_ser::file::{SeedSnapshot, Snapshot};
use scylla_ser::migrate::Report;
use scylla_ser::{Error, Format, Result, Settings};

use crate::apply::ApplyingSave;
use crate::audit::Audit;
use crate::capture::gather;
use crate::layout::LoadedDocument;
use crate::numbers::{EntityNumbers, is_number};
use crate::plugin::SaveConfig;
use crate::positions::NumberPositions;
use crate::registry::{Registry, SharedRegistry};

/// What one save or load takes along from the world.
#[derive(Clone)]
pub(crate) struct Context {
    pub config: SaveConfig,
    pub registry: Arc<Registry>,
    #[cfg(feature = "asset")]
    assets: Option<bevy_asset::AssetServer>,
}

/// A world that has been serialized as it was, with its own entities in it.
pub(crate) struct Captured {
    snapshot: SeedSnapshot,
    numbers: EntityNumbers,
}

/// A save that has been loaded, migrated and found sound. Putting it in a world cannot fail.
pub(crate) struct Parsed {
    pub document: LoadedDocument,
    pub positions: NumberPositions,
    pub migrations: Report,
    /// What it was read from and with, in case it must be read again.
    pub source: Snapshot,
    pub context: Context,
}

impl Context {
    pub fn of(world: &World) -> Result<Self> {
        let (Some(config), Some(registry)) =
            (world.get_resource::<SaveConfig>(), world.get_resource::<SharedRegistry>())
        else {
            return Err(Error::custom("the app has no SavePlugin"));
        };
        if world.contains_resource::<ApplyingSave>() {
            return Err(Error::custom("a load is replacing the world; queue a command, which waits for it"));
        }
        registry.0.check()?;
        Ok(Self {
            config: config.clone(),
            registry: Arc::clone(&registry.0),
            #[cfg(feature = "asset")]
            assets: world.get_resource::<bevy_asset::AssetServer>().cloned(),
        })
    }

    /// Binary in which every number keeps its width. It is the quickest to write, and the audit needs it.
    pub fn wide_settings(&self) -> Settings {
        self.config.settings.clone().format(Format::Binary).skip_defaults(false).compress(false)
    }

    /// Runs `work` so that stored paths load as asset handles.
    pub fn with_assets<R>(&self, work: impl FnOnce() -> R) -> R {
        #[cfg(feature = "asset")]
        let _scope = crate::asset::Scope::enter(self.assets.clone());
        work()
    }

    /// Serializes the world. It is the only part of a save that the frame pays for.
    pub fn capture(&self, world: &mut World) -> Result<Captured> {
        let numbers = world.get_resource_or_init::<EntityNumbers>().clone();
        let snapshot = self.wide_settings().snapshot_seed(&gather(world, &self.registry)?)?;
        Ok(Captured { snapshot, numbers })
    }

    /// Gives the checked document of a save.
    ///
    /// `map_entities` changes a value, so numbers cannot be put in the world's own. They go into a loaded copy,
    /// which is then serialized and checked in its turn.
    pub fn finish(&self, captured: Captured) -> Result<Snapshot> {
        let Captured { snapshot, numbers } = captured;
        let (seed, audit) = (self.registry.seed(), Audit::of(snapshot.bytes())?);
        // The first check compares shapes in binary, so the second has to do that only for JSON.
        let settings = match self.config.settings.get_format() {
            Format::Binary => self.config.settings.clone().check_shape(false),
            _ => self.config.settings.clone(),
        };
        let renumber = |copy: &mut LoadedDocument| {
            let needs_audit = !audit.is_needless(copy);
            numbers.number(copy)?;
            if needs_audit {
                audit.run(copy, &self.registry, &self.wide_settings())?;
            }
            copy.sort();
            Ok((settings.snapshot_seed(copy)?, copy.count_links()))
        };
        self.with_assets(|| {
            let (numbered, links) = snapshot.check_and_inspect(seed, renumber).and_then(|(_, made)| made)?;
            let (checked, loaded_links) = numbered.check_and_inspect(seed, LoadedDocument::count_links)?;
            if loaded_links != links {
                return Err(Error::custom(
                    "an Entity would load as something else: it is stored as a small number, which an earlier \
                     variant of an untagged enum takes; give that enum a tag",
                ));
            }
            Ok(checked)
        })
    }

    /// Loads and migrates all of a save.
    pub fn read(&self, source: &Snapshot) -> Result<(LoadedDocument, Report)> {
        self.with_assets(|| source.load_seed_with_report(self.registry.seed()))
    }

    /// The same, with all that it takes to put the save in a world.
    pub fn parse(self, source: Snapshot) -> Result<Parsed> {
        let (mut document, migrations) = self.read(&source)?;
        let positions = check_owners(&mut document)?;
        Ok(Parsed { document, positions, migrations, source, context: self })
    }
}

/// Checks that each list in the document names only the save's entities, and each of those at most once.
fn check_owners(document: &mut LoadedDocument) -> Result<NumberPositions> {
    const REPEATED: &str = "and then lists it again";
    let fault = |list: &str, entity: Entity, problem: &str| {
        Error::custom(format_args!("`{list}` lists the entity {}, {problem}", entity.to_bits()))
    };
    if let Some(&entity) = document.entities.iter().find(|entity| !is_number(**entity)) {
        return Err(fault("entities", entity, "which is not a number that an entity can have"));
    }
    let mut positions = NumberPositions::new(document.entities.clone())
        .map_err(|entity| fault("entities", entity, REPEATED))?;

    let columns =
        document.components.iter_mut().map(|(name, column)| (name.as_str(), &*column.entities_mut()));
    let without = document.without.values().map(|entities| ("without", entities));
    let lists = columns.chain(without).chain([("disabled", &document.disabled)]);
    // For each entity: the last list that has named it.
    let mut named_by = vec![None; document.entities.len()];
    for (list, (name, entities)) in lists.enumerate() {
        for &entity in entities {
            let position =
                positions.find(entity).ok_or_else(|| fault(name, entity, "which is not in `entities`"))?;
            if named_by[position].replace(list) == Some(list) {
                return Err(fault(name, entity, REPEATED));
            }
        }
    }
    Ok(positions)
}
