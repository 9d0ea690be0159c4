//! Dropping the parts of a loaded document that are not to reach the world, and reporting on the rest.

use std::collections::{BTreeMap, BTreeSet};

use bevy_ecs::entity::Entity;
use bevy_platform::collections::HashSet;

use crate::layout::LoadedDocument;
use crate::numbers::is_number;
use crate::positions::NumberPositions;
use crate::registry::Registry;
use crate::report::LoadReport;

/// Afterwards each entity has at most one value of a type, and every link is a number or the placeholder.
pub(crate) fn prune(
    document: &mut LoadedDocument,
    registry: &Registry,
    positions: &NumberPositions,
) -> LoadReport {
    let mut report = LoadReport::default();
    drop_retired(document, registry, &mut report);
    drop_superseded_resources(document, registry);
    drop_superseded_rows(document, registry);
    // Only an edited save has other links, and their bits might be those of a live entity.
    document.map_links(|link| {
        let is_sound = is_number(link) || link == Entity::PLACEHOLDER;
        report.dead_links += usize::from(!is_sound);
        if is_sound { link } else { Entity::PLACEHOLDER }
    });
    for (name, column) in &mut document.components {
        if registry.component(name).is_some_and(|component| component.relationship.is_some()) {
            report.dropped_relationships += column.retain_existing(|entity| positions.contains(entity));
        }
    }
    document.components.retain(|_, column| !column.entities().is_empty());
    report_unmatched(document, registry, &mut report);
    report
}

fn drop_retired(document: &mut LoadedDocument, registry: &Registry, report: &mut LoadReport) {
    let columns = document.components.extract_if(.., |name, _| registry.is_retired(name));
    let resources = document.resources.extract_if(.., |name, _| registry.is_retired(name));
    let rows = columns.map(|(name, column)| (name, column.entities().len()));
    let values = resources.map(|(name, resource)| (name, usize::from(resource.is_present())));
    for (name, count) in rows.chain(values).filter(|(_, count)| *count > 0) {
        *report.retired.entry(name).or_default() += count;
    }
    document.without.retain(|name, _| !registry.is_retired(name));
}

/// A save has a type under two names if a build kept it as unknown for want of a rename. A value wins over an absence,
/// since that build never had the kept one. Of two values, the one under today's name is the newer.
fn drop_superseded_resources(document: &mut LoadedDocument, registry: &Registry) {
    let mut claimed = Vec::new();
    for (name, stored) in &document.resources {
        if let Some(resource) = registry.resource(name) {
            claimed.push((!stored.is_present(), resource.name != name, resource.name, name.clone()));
        }
    }
    claimed.sort();
    let mut loaded = BTreeSet::new();
    for (.., todays_name, name) in claimed {
        if !loaded.insert(todays_name) {
            document.resources.remove(&name);
        }
    }
}

/// Likewise for each entity, what a column or `without` says under today's name wins.
fn drop_superseded_rows(document: &mut LoadedDocument, registry: &Registry) {
    let mut stored_names = BTreeMap::<&str, BTreeSet<(bool, String)>>::new();
    for name in document.components.keys().chain(document.without.keys()) {
        if let Some(component) = registry.component(name) {
            stored_names.entry(component.name).or_default().insert((component.name != name, name.clone()));
        }
    }
    for names in stored_names.into_values().filter(|names| names.len() > 1) {
        let mut settled = HashSet::new();
        for (_, name) in names {
            if let Some(column) = document.components.get_mut(&name) {
                let is_first: Vec<bool> =
                    column.entities().iter().map(|entity| settled.insert(*entity)).collect();
                column.retain(&|row| is_first[row]);
            }
            if let Some(entities) = document.without.get_mut(&name) {
                entities.retain(|entity| settled.insert(*entity));
            }
        }
    }
}

/// Reports the stored names that no type has, and the resources that no stored name is for.
fn report_unmatched(document: &LoadedDocument, registry: &Registry, report: &mut LoadReport) {
    for (name, column) in &document.components {
        if registry.component(name).is_none() {
            report.kept_components.insert(name.clone(), column.entities().len());
        }
    }
    report.missing_resources = registry.resources.iter().map(|resource| resource.name).collect();
    for (name, stored) in &document.resources {
        match registry.resource(name) {
            Some(resource) => report.missing_resources.retain(|missing| *missing != resource.name),
            None if stored.is_present() => report.kept_resources.push(name.clone()),
            None => {}
        }
    }
}
