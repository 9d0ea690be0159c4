//! The parts of a save or load that need no world, and so can run on another thread.

use std::collections::BTreeMap;
use std::sync::Arc;

use bevy_ecs::prelude::*;
use scylla_ser::file::{SeedSnapshot, Snapshot};
use scylla_ser::migrate::Report;
use scylla_ser::{Error, Format, Result, Settings};

use crate::apply::ApplyingSave;
use crate::audit::{Audit, Issued, Links, check_stored_links};
use crate::capture::gather;
use crate::layout::{Document, LoadedDocument};
use crate::numbers::EntityNumbers;
use crate::panics::without_panic;
use crate::plugin::SaveConfig;
use crate::positions::NumberPositions;
use crate::prune::prune;
use crate::registry::{Registry, SharedRegistry};
use crate::report::LoadReport;
use crate::validate::{check_owners, check_relationships};

/// What one save or load takes along from the world.
#[derive(Clone)]
pub(crate) struct Context {
    pub config: SaveConfig,
    pub registry: Arc<Registry>,
    pub reflected_types: Option<AppTypeRegistry>,
    #[cfg(feature = "asset")]
    assets: Option<bevy_asset::AssetServer>,
}

/// A world that has been serialized as it was, with its own entities in it.
pub(crate) struct Captured {
    snapshot: SeedSnapshot,
    numbers: EntityNumbers,
    issued: Issued,
}

/// A save that has been loaded, migrated and found sound. Putting it in a world cannot fail.
pub(crate) struct Parsed {
    pub document: LoadedDocument,
    pub positions: NumberPositions,
    /// All that can be known without the world.
    pub report: LoadReport,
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
            reflected_types: world.get_resource::<AppTypeRegistry>().cloned(),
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
        let snapshot = without_panic(|| self.wide_settings().snapshot_seed(&gather(world, &self.registry)?))?;
        Ok(Captured { snapshot, numbers, issued: Issued::by(world) })
    }

    /// Gives the checked document of a save.
    ///
    /// `map_entities` changes a value, so numbers cannot be put in the world's own. They go into a loaded copy,
    /// which is then serialized and checked in its turn.
    pub fn finish(&self, captured: Captured) -> Result<Snapshot> {
        let Captured { snapshot, numbers, issued } = captured;
        let (seed, mut audit) = (self.registry.seed(), Audit::of(snapshot.bytes(), issued, self)?);
        self.with_assets(|| {
            let renumber = |copy: &mut LoadedDocument| {
                audit.before_numbering(copy)?;
                numbers.number(copy)?;
                check_relationships(copy, &self.registry)?;
                audit.after_numbering(copy)?;
                copy.sort();
                Ok((self.serialize_numbered(copy)?, Links::of(copy, self)))
            };
            let (numbered, links) = snapshot.check_and_inspect(seed, renumber).and_then(|(_, made)| made)?;
            let (checked, outcome) = numbered.check_and_inspect(seed, |copy| {
                links.check(&Links::of(copy, self))?;
                audit.check_generations(copy)
            })?;
            outcome.map(|()| checked)
        })
    }

    /// Writes the numbered copy in the save's own format.
    fn serialize_numbered(&self, copy: &LoadedDocument) -> Result<SeedSnapshot> {
        let (settings, registry) = (&self.config.settings, &self.registry);
        let shapeless = settings.clone().check_shape(false);
        // The first check has compared shapes in binary, so the second has to do that only for JSON.
        if settings.get_format() == Format::Binary {
            return shapeless.snapshot_seed(copy);
        }
        let components: BTreeMap<_, _> = copy
            .components
            .iter()
            .filter(|(name, _)| registry.component(name).is_some())
            .map(|(name, column)| (name.clone(), column))
            .collect();
        let resources: BTreeMap<_, _> = copy
            .resources
            .iter()
            .filter(|(name, _)| registry.resource(name).is_some())
            .map(|(name, resource)| (name.clone(), resource))
            .collect();
        if (components.len(), resources.len()) == (copy.components.len(), copy.resources.len()) {
            return settings.snapshot_seed(copy);
        }
        // Kept data is left out of the comparison. With no type to read it, an infinity comes back as its text.
        let registered = Document {
            header: copy.header.clone(),
            entities: Vec::new(),
            disabled: Vec::new(),
            resources,
            components,
            without: BTreeMap::new(),
            row_count: 0,
        };
        _ = settings.clone().drop_outside_links(true).snapshot_seed(&registered)?.check(registry.seed())?;
        shapeless.snapshot_seed(copy)
    }

    /// Loads and migrates all of a save.
    pub fn read(&self, source: &Snapshot) -> Result<(LoadedDocument, Report)> {
        self.with_assets(|| source.load_seed_with_report(self.registry.seed()))
    }

    /// The same, with all that it takes to put the save in a world.
    pub fn parse(self, source: &Snapshot) -> Result<Parsed> {
        let (mut document, migrations) = self.read(source)?;
        let positions = check_owners(&document)?;
        let report = LoadReport { migrations, ..prune(&mut document, &self.registry, &positions) };
        check_relationships(&document, &self.registry)?;
        self.with_assets(|| check_stored_links(&mut document, &self))?;
        Ok(Parsed { document, positions, report, context: self })
    }
}
