//! Checking the names in `adds` and `renames` against the type.

use serde_derive_internals::ast::{Data, Field};
use syn::{Error, LitStr, Result};

use crate::arguments::Step;
use crate::model::{Model, is_required};

/// Today's stored names, as steps spell them.
#[derive(Default)]
struct Names {
    fields: Vec<String>,
    required: Vec<String>,
    /// Those of the fields that are elements of tuples.
    positions: Vec<String>,
    /// Variants, and aliases.
    others: Vec<String>,
    /// Another type reads some of the keys.
    is_open: bool,
}

impl Names {
    fn of(model: &Model) -> Self {
        let mut names = Self::default();
        match &model.serde.data {
            _ if model.read_as().is_some() || model.transparent_field().is_some() => names.is_open = true,
            Data::Struct(_, fields) => {
                names.add("", fields);
                names.is_open |= fields.len() == 1 && fields[0].original.ident.is_none();
            }
            Data::Enum(variants) => {
                for variant in variants {
                    names.others.extend(variant.attrs.aliases().iter().map(|alias| alias.value.clone()));
                    names
                        .add(&format!("{}.", variant.attrs.name().deserialize_name().value), &variant.fields);
                }
            }
        }
        names
    }

    fn add(&mut self, prefix: &str, fields: &[Field]) {
        for field in fields.iter().filter(|field| !field.attrs.skip_deserializing()) {
            self.is_open |= field.attrs.flatten();
            if field.attrs.flatten() {
                continue;
            }
            if field.original.ident.is_none() {
                self.positions.push(format!("{prefix}{}", field.attrs.name().deserialize_name().value));
            }
            let list = if is_required(field) { &mut self.required } else { &mut self.fields };
            list.push(format!("{prefix}{}", field.attrs.name().deserialize_name().value));
            self.others.extend(field.attrs.aliases().iter().map(|alias| format!("{prefix}{}", alias.value)));
        }
    }
}

pub fn check(model: &Model) -> Result<()> {
    let (names, steps) = (Names::of(model), &model.arguments.steps);
    for step in steps {
        // A required field stays required, but listing every field must compile.
        if let Some(name) = step
            .adds
            .iter()
            .find(|name| !names.fields.contains(&name.value()) && !names.required.contains(&name.value()))
        {
            let known = names.fields.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
            let known =
                if known.is_empty() { "it has none".to_owned() } else { format!("those are {known}") };
            let message = format!("`adds` takes today's stored names of this type's own fields; {known}");
            return Err(Error::new(name.span(), message));
        }
        check_renames(model, step, &names)?;
    }
    Ok(())
}

fn check_renames(model: &Model, step: &Step, names: &Names) -> Result<()> {
    let is_enum = matches!(model.serde.data, Data::Enum(_)) && model.read_as().is_none();
    for (index, (old, new)) in step.renames.iter().enumerate() {
        let earlier = &step.renames[..index];
        let (name, problem): (&LitStr, _) = if old.value() == new.value() {
            (new, "the new name is the same as the old one")
        } else if earlier.iter().any(|(other, _)| other.value() == old.value()) {
            (old, "this name is already renamed in this step")
        } else if !is_enum && earlier.iter().any(|(_, other)| other.value() == new.value()) {
            (new, "another field already gets this name in this step")
        } else if is_enum && new.value().contains('.') != old.value().contains('.') {
            (old, "a variant's field is renamed as `(\"Variant.old\", \"Variant.new\")`")
        } else if is_enum && is_named_by_later_name(step, &old.value()) {
            (
                old,
                "this step gives that name to a variant; write the variant's old name here, or rename the field in another step",
            )
        } else if names.positions.contains(&new.value()) {
            (new, "an element of a tuple has no name to change; move it in an `edit` or `convert` step")
        } else if is_of_untagged(model, &new.value()) && is_reshaped_after(model, step) {
            (
                new,
                "the data does not say which untagged variant it is, so the later `edit` or `convert` step must rename this field itself",
            )
        } else if !names.is_open && !may_be_today(model, step, &new.value(), names) {
            (
                new,
                "the type has no field or variant that is stored under this name, and no later step renames it",
            )
        } else {
            continue;
        };
        return Err(Error::new(name.span(), problem));
    }
    Ok(())
}

/// Whether a name that `step` gives is today's, or a later step may still change it.
fn may_be_today(model: &Model, step: &Step, name: &str, names: &Names) -> bool {
    let variant = name.rsplit_once('.').map(|(variant, _)| variant);
    let changes = |later: &Step| {
        later.kind.reshapes()
            || later.renames.iter().any(|(old, _)| old.value() == name || Some(&*old.value()) == variant)
    };
    names.others.iter().any(|known| known == name)
        || model.arguments.steps.iter().any(|later| later.from >= step.to && changes(later))
}

/// Whether a field's `old` name has the name that its variant only gets in this step. That could also mean a
/// variant that had the name before, and into which the other is merged.
fn is_named_by_later_name(step: &Step, old: &str) -> bool {
    let Some((variant, _)) = old.rsplit_once('.') else { return false };
    step.renames.iter().any(|(_, new)| new.value() == variant)
        && step.renames.iter().all(|(old, _)| old.value() != variant)
}

/// Whether `name` is that of a field of an untagged variant.
fn is_of_untagged(model: &Model, name: &str) -> bool {
    let (Data::Enum(variants), Some((owner, _))) = (&model.serde.data, name.rsplit_once('.')) else {
        return false;
    };
    variants
        .iter()
        .any(|variant| model.is_untagged(variant) && variant.attrs.name().deserialize_name().value == owner)
}

fn is_reshaped_after(model: &Model, step: &Step) -> bool {
    model.arguments.steps.iter().any(|later| later.from >= step.to && later.kind.reshapes())
}
