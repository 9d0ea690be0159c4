//! Refusing a document that describes no sound world.

use bevy_ecs::entity::Entity;
use bevy_platform::collections::{HashMap, HashSet};
use scylla_ser::{Error, Result};

use crate::layout::LoadedDocument;
use crate::numbers::is_number;
use crate::positions::NumberPositions;
use crate::registry::Registry;

fn fault(list: &str, entity: Entity, problem: &str) -> Error {
    Error::custom(format_args!("`{list}` lists the entity {}, {problem}", entity.to_bits()))
}

/// Checks that each list in the document names only the save's entities, and each of those at most once.
pub(crate) fn check_owners(document: &LoadedDocument) -> Result<NumberPositions> {
    const REPEATED: &str = "and then lists it again";
    if let Some(&entity) = document.entities.iter().find(|entity| !is_number(**entity)) {
        return Err(fault("entities", entity, "which is not a number that an entity can have"));
    }
    let mut positions = NumberPositions::new(document.entities.clone())
        .map_err(|entity| fault("entities", entity, REPEATED))?;

    let columns = document.components.iter().map(|(name, column)| (name.as_str(), column.entities()));
    let without = document.without.values().map(|entities| ("without", entities.as_slice()));
    let lists = columns.chain(without).chain([("disabled", document.disabled.as_slice())]);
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

    for (name, lacking) in &document.without {
        let lacking: HashSet<Entity> = lacking.iter().copied().collect();
        let mut owners = document.components.get(name).into_iter().flat_map(|column| column.entities());
        if let Some(&entity) = owners.find(|entity| lacking.contains(*entity)) {
            return Err(fault(name, entity, "which `without` says has no such component"));
        }
    }
    Ok(positions)
}

/// Checks that Bevy would accept each relationship, and that every chain of parents ends.
pub(crate) fn check_relationships(document: &LoadedDocument, registry: &Registry) -> Result<()> {
    for (name, column) in &document.components {
        let Some(rules) = registry.component(name).and_then(|component| component.relationship) else {
            continue;
        };
        let (sources, targets) = (column.entities(), column.targets());
        let mut taken = HashSet::new();
        for (&source, &target) in sources.iter().zip(&targets) {
            if source == target && !rules.allows_self {
                return Err(fault(name, source, "which is its own target"));
            }
            if rules.is_one_to_one && !taken.insert(target) {
                return Err(fault(name, source, "whose target can have only one source, and has another"));
            }
        }
        if rules.is_hierarchy
            && let Some(entity) = find_cycle(sources, &targets)
        {
            return Err(fault(name, entity, "which is its own ancestor"));
        }
    }
    Ok(())
}

/// An entity that its parents lead back to.
fn find_cycle(children: &[Entity], parents: &[Entity]) -> Option<Entity> {
    let rows: HashMap<Entity, usize> = children.iter().copied().zip(0..).collect();
    // For each row: the row whose walk up has come to it first.
    let mut reached_from = vec![None; children.len()];
    for start in 0..children.len() {
        let mut next = Some(start);
        while let Some(row) = next {
            match reached_from[row] {
                Some(earlier) if earlier == start => return Some(children[row]),
                Some(_) => break,
                None => reached_from[row] = Some(start),
            }
            next = rows.get(&parents[row]).copied();
        }
    }
    None
}
