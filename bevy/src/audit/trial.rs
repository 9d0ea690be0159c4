//! Telling an `Entity` from a `u64`. The suspects are given bits that no entity has, and are loaded: a real `u64`
//! takes them, and an `Entity` raises its error.

use bevy_ecs::entity::Entity;
use bevy_platform::collections::HashSet;
use scylla_ser::binary::Outline;
use scylla_ser::erased::{DynSeed, DynSerialize, count_errors};
use scylla_ser::file::Snapshot;
use scylla_ser::{Error, Format, Result, Settings};
use serde::Deserialize;
use serde::de::value::U64Deserializer;

use super::u64_at;
use crate::layout::LoadedDocument;
use crate::registry::Registry;

/// What a trial has shown of a column or resource, with the path of the place.
pub(super) enum Finding {
    /// A suspect is an `Entity`.
    Entity(String),
    /// Some other type refuses the bits, so the suspects after it have not been tried.
    Unclear(String),
}

/// Tries the suspects of each registered type by themselves. There is no finding for a type whose suspects are plain
/// numbers. `wide` keeps every number's width.
pub(super) fn try_suspects(
    document: &LoadedDocument,
    registry: &Registry,
    wide: &Settings,
    is_suspect: &dyn Fn(u64) -> bool,
) -> Vec<Finding> {
    let Err(refusal) = Entity::deserialize(U64Deserializer::<Error>::new(0)) else {
        unreachable!("no entity has the bits 0")
    };
    let trial =
        Trial { settings: wide.clone().drop_outside_links(true), refusal: refusal.message(), is_suspect };
    let mut findings = Vec::new();
    for (name, column) in &document.components {
        if let Some(component) = registry.component(name) {
            findings.extend(trial.run(&format!("components.{name}"), &**column, &component.seed));
        }
    }
    for (name, stored) in &document.resources {
        if let Some(resource) = registry.resource(name) {
            findings.extend(trial.run(&format!("resources.{name}"), &**stored, &resource.seed));
        }
    }
    findings
}

struct Trial<'a> {
    settings: Settings,
    /// The message with which an `Entity` refuses its bits.
    refusal: &'a str,
    is_suspect: &'a dyn Fn(u64) -> bool,
}

impl Trial<'_> {
    /// A value that cannot be serialized has no finding, since the save's own check refuses it.
    fn run<T>(&self, place: &str, value: &dyn DynSerialize, seed: &DynSeed<T>) -> Option<Finding> {
        let bytes = self.settings.serialize(value).ok()?;
        let offsets = Outline::of(&bytes).ok()?.u64_offsets;
        let is_suspect = |offset: &usize| (self.is_suspect)(u64_at(&bytes, *offset));
        let suspects: Vec<usize> = offsets.iter().copied().filter(is_suspect).collect();
        if suspects.is_empty() {
            return None;
        }

        // Keys must stay distinct and a `NonZeroU64` above zero, but a `usize` may have only 32 bits.
        let present = offsets.iter().map(|offset| u64_at(&bytes, *offset));
        let taken: HashSet<u64> = present.filter(|bits| *bits as u32 == 0).collect();
        let mut distinct = (1..).map(|high: u64| high << 32).filter(|bits| !taken.contains(bits));
        let replacements: [&mut dyn Iterator<Item = u64>; 2] = [&mut distinct, &mut std::iter::repeat(0)];

        let mut unclear = None;
        for replacements in replacements {
            let mut changed = bytes.clone();
            for (&offset, bits) in suspects.iter().zip(replacements) {
                changed[offset..offset + 8].copy_from_slice(&bits.to_le_bytes());
            }
            let (loaded, refusals) = self.load(changed, seed);
            match loaded {
                Err(error) if error.message().contains(self.refusal) => {
                    return Some(Finding::Entity(path_of(&error, place)));
                }
                // An untagged enum or an adapter has swallowed a refusal that the real bits do not get.
                _ if refusals > 0 && refusals > self.load(bytes.clone(), seed).1 => {
                    return Some(Finding::Entity(place.to_owned()));
                }
                Ok(()) => return None,
                Err(error) => unclear = Some(Finding::Unclear(path_of(&error, place))),
            }
        }
        unclear
    }

    /// Also gives how often an `Entity` has refused its bits.
    fn load<T>(&self, bytes: Vec<u8>, seed: &DynSeed<T>) -> (Result<()>, usize) {
        let snapshot = Snapshot::from_bytes(bytes, Format::Binary, &self.settings);
        count_errors(self.refusal, || snapshot.inspect_seed(seed, |_| ()))
    }
}

/// The whole path of an error in the value at `place`.
fn path_of(error: &Error, place: &str) -> String {
    let path = error.path();
    let separator = if path.is_empty() || path.starts_with('[') { "" } else { "." };
    format!("{place}{separator}{path}")
}
