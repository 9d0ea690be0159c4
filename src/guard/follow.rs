//! Which of the [`Changes`] since one record lose data.
//!
//! Beneath an `edit` or `convert` step only a load can tell. The record's sample is loaded with the part in
//! question, which is made up if the sample lacks it. A stored value has vanished if the sample loads as
//! the same whatever that value is.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::compare::{self, Added, Changes, Field, Harm, Suspicion, fits};
use super::sample::{Absent, Walker, alter, alter_entries, contents, is_empty};
use super::schema::{Place, Schema, Shape, find, range};
use super::{Reloaded, Root};
use crate::error::{Error, ErrorKind, Result};
use crate::file::Snapshot;
use crate::settings::Settings;
use crate::value::Value;

pub(super) struct Follower<'a> {
    pub old: &'a Schema,
    /// The schemas that were recorded after it.
    pub later: Vec<&'a Schema>,
    pub new: &'a Schema,
    /// In the order of today's roots.
    pub roots: &'a [Root<'a>],
    /// With the sample's format.
    pub settings: Settings,
    /// As it is stored, and as today's types store it. `None` if it does not get that far.
    pub sample: Option<(Value, Value)>,
}

/// An old document that has some place, and what it loads as.
struct Probe {
    stored: Value,
    loaded: Result<Reloaded>,
}

/// What has become of an old field's value.
struct Fate {
    has_vanished: bool,
    /// What an old save that has it loads as, if that is known.
    again: Option<Value>,
}

impl Follower<'_> {
    /// One sentence for each harmful change.
    pub fn problems(&self) -> BTreeSet<String> {
        let Changes { suspicions, removed, added, kept } = compare::changes(self.old, self.new);
        let (mut problems, mut explained) = (BTreeSet::new(), Vec::new());
        let heirs = |old| added.iter().enumerate().filter(move |(_, new)| self.may_inherit(old, new));
        let suspects = removed.iter().filter(|old| !self.is_long_gone(old) && heirs(old).next().is_some());
        let (vanished, moved): (Vec<_>, Vec<_>) =
            suspects.filter_map(|old| Some((old, self.fate(old)?))).partition(|(_, fate)| fate.has_vanished);
        for (old, fate) in vanished {
            // A field that is filled from another old one is not waiting for this one.
            let is_waiting = |new: &Field| {
                self.comes_up_empty(new, &fate) == Some(true)
                    && moved.iter().all(|(_, other)| self.comes_up_empty(new, other) != Some(false))
            };
            let likeliest = heirs(old).filter(|(_, new)| is_waiting(&new.field)).min_by_key(
                |(_, Added { field: new, .. })| {
                    (new.name != old.name, !self.fits(old, new), new.owner != old.owner)
                },
            );
            let Some((at, Added { field: new, .. })) = likeliest else { continue };
            explained.push(at);
            let (from, to) = (format!("{}.{}", old.owner, old.name), format!("{}.{}", new.owner, new.name));
            problems.insert(match new.owner == old.owner {
                true => renamed(&from, &new.name),
                false => format!("{from} seems to have moved to {to}, but its stored value is dropped"),
            });
        }
        for (old, new, is_own) in &kept {
            if self.is_emptied(old, new, *is_own) {
                problems.insert(format!(
                    "{}.{} comes up empty, since a step drops its stored value",
                    new.owner, new.name
                ));
            }
        }
        let unexplained =
            added.iter().enumerate().filter(|(at, added)| !(explained.contains(at) && added.is_same_version));
        let lacks = unexplained.filter_map(|(_, added)| added.lack.as_ref());
        problems.extend(suspicions.iter().chain(lacks).filter_map(|suspicion| self.confirm(suspicion)));
        problems
    }

    fn fits(&self, old: &Field, new: &Field) -> bool {
        fits((self.old, old.ty), (self.new, new.ty))
    }

    /// Whether a later patch removed the field, and added none that it could have become.
    fn is_long_gone(&self, field: &Field) -> bool {
        let fields = |schema: &'_ Schema| {
            schema.types.iter().find(|ty| ty.name == field.owner).and_then(|ty| match &ty.shape {
                Shape::Struct { fields, .. } => Some(fields.clone()),
                _ => None,
            })
        };
        let Some(old) = fields(self.old) else { return false };
        self.later.iter().any(|&later| {
            fields(later).is_some_and(|new| {
                let is_heir = |(name, ty): &(String, usize)| {
                    *name == field.name || (find(&old, name).is_none() && fits((self.old, field.ty), (later, *ty)))
                };
                let has_moved = later.types.iter().any(|ty| matches!(&ty.shape, Shape::Struct { fields, .. } if find(fields, &field.name).is_some()));
                !new.iter().any(is_heir) && !has_moved
            })
        })
    }

    /// Whether the new field may be where the old one's value was meant to go.
    fn may_inherit(&self, old: &Field, added: &Added) -> bool {
        let new = &added.field;
        let (is_sibling, shares_step) = (old.owner == new.owner, old.step.is_some() && old.step == new.step);
        match (old.name == new.name && !is_sibling, shares_step) {
            (true, _) => shares_step || self.fits(old, new),
            // A field in `adds` is new on purpose, and one that the data must have is a problem of its own.
            _ if added.is_declared || (added.lack.is_some() && !added.is_same_version && !shares_step) => {
                false
            }
            // A step can change the type too. That is suspected only of the patch that is being made.
            (_, true) => self.later.is_empty() || self.fits(old, new),
            (_, false) => is_sibling && old.step == new.step && self.fits(old, new),
        }
    }

    fn reload(&self, root: usize, document: &Value) -> Result<Reloaded> {
        let root = self.roots.get(root).ok_or_else(|| Error::data("the type is no longer included"))?;
        let snapshot = Snapshot::from_bytes(
            self.settings.serialize(document)?,
            self.settings.get_format(),
            &self.settings,
        );
        // The data may be made up, so a step may well refuse it in any way.
        let reloaded = catch_unwind(AssertUnwindSafe(|| (root.reload)(&snapshot, &self.settings)));
        reloaded.unwrap_or_else(|_| Err(Error::new(ErrorKind::Migration, "a step panicked")))
    }

    /// Which of today's roots loads the old one.
    fn root_for(&self, old: usize) -> usize {
        match self.old.included.iter().find(|(_, index)| *index == old && old != 0) {
            Some((name, _)) => find(&self.new.included, name).map_or(usize::MAX, |(at, _)| at + 1),
            None => 0,
        }
    }

    /// Loads the sample with `place` in it, after a `change` to the values there. `None` if it cannot be
    /// made up.
    fn probe(&self, place: &Place, change: &dyn Fn(&mut Value)) -> Option<Probe> {
        let mut first = None;
        for absent in [Absent::Skip, Absent::Make, Absent::MakeLeast] {
            let walker = Walker { schema: self.old, absent };
            let sample = if place.root == 0 {
                self.sample.as_ref().map(|(stored, _)| stored.clone())
            } else {
                walker.make(place.root)
            };
            let Some(mut stored) = sample else { continue };
            if walker.each(&mut stored, place, &mut |value| change(value)).is_some() {
                let probe = Probe { loaded: self.reload(self.root_for(place.root), &stored), stored };
                if probe.loaded.is_ok() || absent == Absent::Skip {
                    return Some(probe);
                }
                first.get_or_insert(probe);
            }
        }
        first
    }

    /// The place of the data inside the options and collections at `place`, which are to hold some.
    fn innermost(&self, mut place: Place) -> Place {
        for _ in 0..8 {
            let choice = match self.old.at(place.root, &place.path).shape {
                Shape::Option(_) | Shape::Newtype(_) | Shape::Seq(_) => 0,
                Shape::Map(..) => 1,
                _ => break,
            };
            place.path.push(choice);
        }
        place
    }

    /// `None` if no old save with a value in the field can be made to load.
    fn fate(&self, field: &Field) -> Option<Fate> {
        if field.step.is_none() {
            return Some(Fate {
                has_vanished: true,
                again: self.sample.as_ref().map(|(_, again)| again.clone()),
            });
        }
        let place = self.innermost(field.place.clone());
        let Probe { mut stored, loaded } = self.probe(&place, &|_| {})?;
        let (again, mut is_altered) = (loaded.ok()?.again.ok()?, false);
        Walker { schema: self.old, absent: Absent::Skip }
            .each(&mut stored, &field.place, &mut |value| is_altered |= alter(value));
        let has_vanished = is_altered && self.loads_as(self.root_for(place.root), &stored, &again);
        Some(Fate { has_vanished, again: Some(again) })
    }

    fn loads_as(&self, root: usize, document: &Value, expected: &Value) -> bool {
        self.reload(root, document)
            .and_then(|loaded| loaded.again)
            .is_ok_and(|again| contents(&again) == contents(expected))
    }

    /// Whether the sample loads as the same whatever its entries with this key hold.
    pub fn ignores(&self, key: &str) -> bool {
        let Some((mut stored, again)) = self.sample.clone() else { return false };
        alter_entries(&mut stored, key) && self.loads_as(0, &stored, &again)
    }

    /// Whether the field then has nothing in it but zeros or its default. `None` if nothing there has that field.
    fn comes_up_empty(&self, field: &Field, fate: &Fate) -> Option<bool> {
        if field.step.is_none() {
            return Some(true);
        }
        let again = fate.again.as_ref()?;
        let (mut without, mut values) = (again.clone(), Vec::new());
        let walker = Walker { schema: self.new, absent: Absent::Skip };
        walker.each_holder(&mut without, &field.place, &mut |holder| {
            values.push(holder.remove(&field.name).unwrap_or_default())
        });
        let root = self.new.roots().position(|root| root == field.place.root).unwrap_or(0);
        (!values.is_empty()).then(|| values.iter().all(is_empty) || self.loads_as(root, &without, again))
    }

    /// Whether a step drops the value of a field that today's type still has.
    fn is_emptied(&self, old: &Field, new: &Field, is_own: bool) -> bool {
        let has_data = |schema, document: &Value, field: &Field| {
            let mut has_data = false;
            if field.place.root == 0 {
                let walker = Walker { schema, absent: Absent::Skip };
                walker.each(&mut document.clone(), &field.place, &mut |value| has_data |= !is_empty(value));
            }
            has_data
        };
        // Trying each field of each type would take long, so the sample has to give a reason.
        let is_worth_a_load = self.sample.as_ref().is_some_and(|(stored, again)| {
            !has_data(self.new, again, new) && (is_own || has_data(self.old, stored, old))
        });
        is_worth_a_load
            && self
                .fate(old)
                .is_some_and(|fate| fate.has_vanished && self.comes_up_empty(new, &fate) == Some(true))
    }

    /// The sentence for a suspicion, unless it turns out to be unfounded.
    fn confirm(&self, Suspicion { sentence, site, kind }: &Suspicion) -> Option<String> {
        let new_values = |again: Result<Value>| {
            let mut values = Vec::new();
            let walker = Walker { schema: self.new, absent: Absent::Skip };
            walker.each(&mut again.ok()?, &site.new, &mut |value| values.push(value.clone()));
            Some(values)
        };
        let probe = match kind {
            Harm::Omitted => self.probe_without(&site.old),
            Harm::Certain => return Some(sentence.clone()),
            _ if site.step.is_none() => return Some(sentence.clone()),
            Harm::Narrowed(old, new) => self.probe(&site.old, &|value| *value = misfit(old, new)),
            Harm::Refused => self.probe(&self.innermost(site.old.clone()), &|_| {}),
            Harm::Variant { .. } | Harm::Emptied => self.probe(&site.old, &|_| {}),
        };
        let is_harmful = match (kind, probe.map(|probe| probe.loaded)) {
            (Harm::Variant { name, .. }, Some(Ok(loaded))) => {
                loaded.report.unknown_variants.iter().any(|unknown| unknown.variant == *name)
            }
            (Harm::Variant { name, .. }, Some(Err(error))) if error.message().contains(name.as_str()) => true,
            (Harm::Variant { is_gone: false, .. }, _) => false,
            // It passed through the steps as it was, and was rounded only by the load.
            (Harm::Narrowed(old, new), Some(Ok(loaded))) => {
                let stored = misfit(old, new).as_f64().unwrap_or_default();
                let is_rounded =
                    |value: &Value| value.as_f64().is_some_and(|number| (number / stored - 1.0).abs() < 1e-6);
                new.starts_with('f') && new_values(loaded.again)?.iter().any(is_rounded)
            }
            (Harm::Emptied, Some(Ok(loaded))) => new_values(loaded.again)?.iter().any(Value::is_null),
            (Harm::Omitted, Some(Ok(loaded))) => !new_values(loaded.again)?.iter().all(is_empty),
            (_, Some(Ok(_))) => false,
            // A step has looked at the number, and has refused it itself.
            (Harm::Narrowed(..), Some(Err(error))) => error.kind() != ErrorKind::Migration,
            (_, Some(Err(error))) if error.kind() == ErrorKind::Migration => {
                return Some(format!(
                    "{sentence}, and a step refuses made-up data that has it: {}",
                    error.message()
                ));
            }
            (_, Some(Err(_))) => true,
            // If the sample itself does not load, that is the problem to show.
            (_, None) if self.sample.is_none() => false,
            (_, None) => return Some(format!("{sentence}, and no sample shows that a step deals with that")),
        };
        is_harmful.then(|| sentence.clone())
    }

    /// Loads the sample with the field at `place` left out.
    fn probe_without(&self, place: &Place) -> Option<Probe> {
        let Probe { mut stored, .. } = self.probe(place, &|_| {})?;
        let (&choice, holder) = place.path.split_last()?;
        let Shape::Struct { fields, .. } = &self.old.at(place.root, holder).shape else { return None };
        let walker = Walker { schema: self.old, absent: Absent::Skip };
        walker.each_holder(&mut stored, place, &mut |holder| _ = holder.remove(&fields[choice].0));
        Some(Probe { loaded: self.reload(self.root_for(place.root), &stored), stored })
    }
}

pub(super) fn renamed(field: &str, successor: &str) -> String {
    format!("{field} seems to be renamed to `{successor}`, so its stored value is dropped")
}

/// A value of the scalar `old` that `new` cannot hold.
fn misfit(old: &str, new: &str) -> Value {
    match (range(old), range(new)) {
        _ if old.starts_with('f') => 1.500_000_001.into(),
        (Some((_, most)), Some((_, limit))) if most > limit => (limit + 1).into(),
        (_, Some((least, _))) => least.saturating_sub(1).into(),
        _ => Value::Null,
    }
}
