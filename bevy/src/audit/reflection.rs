//! Finding entities by Bevy's reflection, which sees them in whatever form they are stored.

use std::any::TypeId;

use bevy_ecs::entity::Entity;
use bevy_platform::collections::{HashMap, HashSet};
use bevy_reflect::enums::VariantInfo;
use bevy_reflect::{PartialReflect, ReflectFromPtr, ReflectRef, TypeInfo, TypeRegistry};

use super::part::Part;
use crate::context::Context;

/// Shows the bits of each `Entity` that reflection finds in the part, with the name of the innermost field that holds
/// it. It finds none in a type that the app has not registered for reflection.
pub(super) fn visit_reflected(part: &Part<'_>, context: &Context, mut visit: impl FnMut(u64, Option<&str>)) {
    let (Some(types), Some(first)) = (&context.reflected_types, part.values.as_any(0)) else { return };
    let types = types.read();
    let Some(reflect) = types.get_type_data::<ReflectFromPtr>(first.type_id()) else { return };
    let mut walk = Walk { types: &types, holds_entity: HashMap::new(), visit: &mut visit };
    if !walk.holds_entity(first.type_id()) {
        return;
    }
    for value in (0..).map_while(|row| reflect.as_reflect(part.values.as_any(row)?)) {
        walk.value(value.as_partial_reflect(), None);
    }
}

struct Walk<'a> {
    types: &'a TypeRegistry,
    /// The answers that have been worked out so far.
    holds_entity: HashMap<TypeId, bool>,
    visit: &'a mut dyn FnMut(u64, Option<&str>),
}

impl Walk<'_> {
    fn value(&mut self, value: &dyn PartialReflect, field: Option<&str>) {
        match value.reflect_ref() {
            ReflectRef::Struct(fields) => {
                for (name, value) in fields.iter_fields() {
                    self.value(value, Some(name));
                }
            }
            ReflectRef::Enum(variant) => {
                for inner in variant.iter_fields() {
                    self.value(inner.value(), inner.name().or(field));
                }
            }
            ReflectRef::TupleStruct(fields) => self.all(fields.iter_fields(), field),
            ReflectRef::Tuple(fields) => self.all(fields.iter_fields(), field),
            ReflectRef::List(items) if self.is_worth_entering(value) => self.all(items.iter(), field),
            ReflectRef::Array(items) if self.is_worth_entering(value) => self.all(items.iter(), field),
            ReflectRef::Set(items) if self.is_worth_entering(value) => self.all(items.iter(), field),
            ReflectRef::Map(entries) if self.is_worth_entering(value) => {
                self.all(entries.iter().flat_map(|(key, value)| [key, value]), field);
            }
            _ => {
                if let Some(entity) = value.try_downcast_ref::<Entity>() {
                    (self.visit)(entity.to_bits(), field);
                }
            }
        }
    }

    fn all<'v>(&mut self, values: impl Iterator<Item = &'v dyn PartialReflect>, field: Option<&str>) {
        for value in values {
            self.value(value, field);
        }
    }

    fn is_worth_entering(&mut self, collection: &dyn PartialReflect) -> bool {
        collection.get_represented_type_info().is_some_and(|info| self.holds_entity(info.type_id()))
    }

    /// Whether a value of this type can have an `Entity` in it.
    fn holds_entity(&mut self, root: TypeId) -> bool {
        *self.holds_entity.entry(root).or_insert_with(|| {
            let (mut seen, mut waiting) = (HashSet::new(), vec![root]);
            while let Some(id) = waiting.pop() {
                if seen.insert(id) {
                    waiting.extend(self.types.get_type_info(id).map(inner_types).unwrap_or_default());
                }
            }
            seen.contains(&TypeId::of::<Entity>())
        })
    }
}

/// The types of the fields, items, keys and values.
fn inner_types(info: &TypeInfo) -> Vec<TypeId> {
    let of_variant = |variant: &VariantInfo| match variant {
        VariantInfo::Struct(fields) => fields.iter().map(|field| field.type_id()).collect(),
        VariantInfo::Tuple(fields) => fields.iter().map(|field| field.type_id()).collect(),
        VariantInfo::Unit(_) => Vec::new(),
    };
    match info {
        TypeInfo::Struct(fields) => fields.iter().map(|field| field.type_id()).collect(),
        TypeInfo::TupleStruct(fields) => fields.iter().map(|field| field.type_id()).collect(),
        TypeInfo::Tuple(fields) => fields.iter().map(|field| field.type_id()).collect(),
        TypeInfo::Enum(variants) => variants.iter().flat_map(of_variant).collect(),
        TypeInfo::List(list) => vec![list.item_ty().id()],
        TypeInfo::Array(array) => vec![array.item_ty().id()],
        TypeInfo::Set(set) => vec![set.value_ty().id()],
        TypeInfo::Map(map) => vec![map.key_ty().id(), map.value_ty().id()],
        TypeInfo::Opaque(_) => Vec::new(),
    }
}
