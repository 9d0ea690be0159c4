//! Finding a place of a schema in a document, and making it up where the document lacks it.

use super::schema::{Member, Place, Schema, Shape};
use crate::markers::{self, Marker};
use crate::value::{Key, Object, Value};

/// No value that is worth making up nests deeper.
const MAX_LEVELS: u8 = 32;

/// What to do about a part that the document lacks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Absent {
    Skip,
    /// Make it up, with every field of its structs.
    Make,
    /// The same with only the required fields, since a schema lists aliases as fields too.
    MakeLeast,
}

#[derive(Clone, Copy)]
pub(super) struct Walker<'a> {
    pub schema: &'a Schema,
    pub absent: Absent,
}

type Visit<'v> = &'v mut dyn FnMut(&mut Value);

impl Walker<'_> {
    /// Calls `visit` for the values at `place`: each that is there, or else one that is made up.
    pub fn each(self, document: &mut Value, place: &Place, visit: Visit<'_>) -> Option<()> {
        self.walk(document, place.root, &place.path, visit)
    }

    /// The same for the struct that holds the field at `place`.
    pub fn each_holder(self, document: &mut Value, place: &Place, visit: Visit<'_>) -> Option<()> {
        self.walk(document, place.root, place.path.split_last()?.1, &mut |holder| {
            let holder = payload(holder);
            if holder.is_object() && holder.marker(Marker::Ref).is_none() {
                visit(holder);
            }
        })
    }

    fn walk(self, value: &mut Value, index: usize, path: &[usize], visit: Visit<'_>) -> Option<()> {
        let ty = self.schema.get(index);
        if value.marker(Marker::Ref).is_some() {
            *value = self.make(index)?;
        }
        let Some((&choice, path)) = path.split_first() else {
            visit(value);
            return Some(());
        };
        let part = *ty.shape.parts().get(choice)?;
        // Markers around an option or a newtype may be those of what it holds.
        let is_see_through = matches!(ty.shape, Shape::Option(_) | Shape::Newtype(_) | Shape::Trait(_));
        let value = if is_see_through && ty.marked.is_none() { value } else { payload(value) };
        let parts: Vec<&mut Value> = match &ty.shape {
            Shape::Map(_, values) if choice == 0 => return self.add_key(value, part, *values, path, visit),
            Shape::Option(_) if value.is_null() => vec![replace(value, self.make(part)?)],
            Shape::Seq(_) if value.as_array()?.is_empty() => {
                replace(value, [self.make(part)?].into()).iter_mut().collect()
            }
            Shape::Map(keys, _) if value.as_object()?.is_empty() => {
                let (key, made) = (self.make(*keys)?, self.make(part)?);
                value.as_object_mut()?.push(key, made);
                value.iter_mut().collect()
            }
            Shape::Seq(_) => value.iter_mut().collect(),
            Shape::Map(..) => value
                .as_object_mut()?
                .iter_mut()
                .filter(|(key, _)| !key.is_marker())
                .map(|(_, value)| value)
                .collect(),
            Shape::Tuple(_) => vec![value.get_mut(choice)?],
            Shape::Struct { fields, .. } => vec![self.field(value, &fields[choice])?],
            Shape::Enum(variants) => {
                let name = variants[choice].0.as_str();
                if *value != name && value.get(name).is_none() {
                    *value = self.variant(&variants[choice], MAX_LEVELS)?;
                }
                vec![if value.is_string() { value } else { value.get_mut(name)? }]
            }
            Shape::Trait(types) if value.marker(Marker::Type).is_none_or(|name| *name != types[choice].0) => {
                vec![replace(value, self.object(&types[choice], MAX_LEVELS)?)]
            }
            _ => vec![value],
        };
        let count = if self.absent == Absent::Skip { parts.len() } else { 1 };
        let walked = parts.into_iter().take(count).filter_map(|value| self.walk(value, part, path, visit));
        (walked.count() > 0).then_some(())
    }

    fn field<'v>(self, holder: &'v mut Value, (name, ty): &Member) -> Option<&'v mut Value> {
        if !holder.as_object()?.contains_key(name) {
            holder.insert(name, self.make(*ty)?);
        }
        holder.get_mut(name)
    }

    /// A key cannot be changed in place, so it is always made up.
    fn add_key(
        self,
        map: &mut Value,
        keys: usize,
        values: usize,
        path: &[usize],
        visit: Visit<'_>,
    ) -> Option<()> {
        let (mut key, value) = (self.make(keys)?, self.make(values)?);
        self.walk(&mut key, keys, path, visit)?;
        let (map, key) = (map.as_object_mut()?, Key::from(key));
        if map.keys().all(|known| *known != key) {
            map.push(key, value);
        }
        Some(())
    }

    /// A small value of the type. Its scalars are not zero.
    pub fn make(self, index: usize) -> Option<Value> {
        self.make_within(index, MAX_LEVELS)
    }

    fn make_within(self, index: usize, levels: u8) -> Option<Value> {
        let (ty, levels) =
            (self.schema.get(index), levels.checked_sub(1).filter(|_| self.absent != Absent::Skip)?);
        let value = match &ty.shape {
            Shape::Opaque => return None,
            Shape::Scalar(name) => scalar(name),
            Shape::Option(_) => Value::Null,
            Shape::Newtype(inner) => self.make_within(*inner, levels)?,
            Shape::Seq(_) => Value::Array(Vec::new()),
            Shape::Map(..) => Object::new().into(),
            Shape::Tuple(elements) => {
                elements.iter().map(|ty| self.make_within(*ty, levels)).collect::<Option<_>>()?
            }
            Shape::Struct { fields, required, .. } => {
                let mut object = Object::new();
                for (name, ty) in
                    fields.iter().filter(|(name, _)| self.absent == Absent::Make || required.contains(name))
                {
                    match self.make_within(*ty, levels) {
                        Some(value) => object.push(Key::literal(name), value),
                        None if required.contains(name) => return None,
                        None => {}
                    }
                }
                object.into()
            }
            // Trying every variant of a recursive enum would take exponential time.
            Shape::Enum(variants) => self.variant(self.simplest(variants)?, levels)?,
            Shape::Trait(types) => self.object(self.simplest(types)?, levels)?,
        };
        let Some(marked) = &ty.marked else { return Some(value) };
        let markers: [(_, Value); 2] =
            [(markers::TYPE, marked.name.as_str().into()), (markers::VERSION, marked.version.into())];
        Some(enveloped(markers.into_iter().collect(), value, matches!(ty.shape, Shape::Struct { .. })))
    }

    fn simplest(self, members: &[Member]) -> Option<&Member> {
        members.iter().min_by_key(|(_, ty)| match &self.schema.get(*ty).shape {
            Shape::Opaque => usize::MAX,
            shape => shape.parts().len(),
        })
    }

    fn variant(self, (name, ty): &Member, levels: u8) -> Option<Value> {
        let payload = self.make_within(*ty, levels)?;
        let is_unit = self.schema.get(*ty).shape.is_scalar("unit") && payload.is_null();
        Some(if is_unit { name.as_str().into() } else { Object(vec![(Key::literal(name), payload)]).into() })
    }

    /// A trait object of this type.
    fn object(self, (name, index): &Member, levels: u8) -> Option<Value> {
        let (ty, mut value) = (self.schema.get(*index), self.make_within(*index, levels)?);
        if ty.marked.is_none() {
            value = enveloped(Object::new(), value, matches!(ty.shape, Shape::Struct { .. }));
        }
        value.insert(markers::TYPE, name.as_str());
        Some(value)
    }
}

fn replace(slot: &mut Value, value: Value) -> &mut Value {
    *slot = value;
    slot
}

fn payload(value: &mut Value) -> &mut Value {
    if value.marker(Marker::Value).is_some() { &mut value[markers::VALUE] } else { value }
}

fn enveloped(mut markers: Object, value: Value, has_fields: bool) -> Value {
    match value {
        Value::Object(fields) if has_fields => markers.extend(fields),
        payload => markers.push(markers::VALUE, payload),
    }
    markers.into()
}

fn scalar(name: &str) -> Value {
    match name {
        "unit" => Value::Null,
        "bool" => true.into(),
        "char" => '1'.into(),
        // The string that is most often parsed.
        "string" => "00000000-0000-0000-0000-000000000001".into(),
        "bytes" => Value::Bytes(vec![1]),
        "f32" | "f64" => 1f32.into(),
        _ => 1u8.into(),
    }
}

/// The parts of a value, but for its markers.
fn data_mut(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Object(object) => {
            object.iter_mut().filter(|(key, _)| is_data(key)).map(|(_, value)| value).collect()
        }
        Value::Some(inner) => vec![inner],
        other => other.iter_mut().collect(),
    }
}

fn is_data(key: &Key) -> bool {
    matches!(key.marker(), None | Some(Marker::Value | Marker::Values | Marker::Defs))
}

/// Whether it holds nothing but nulls, zeros and empty collections. A variant's name is something.
pub(super) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == 0.0,
        Value::String(text) => text.is_empty(),
        Value::Bytes(bytes) => bytes.is_empty(),
        Value::Array(items) => items.iter().all(is_empty),
        Value::Object(object) => {
            object.iter().all(
                |(key, value)| if is_data(key) { is_empty(value) } else { key.marker() != Some(Marker::Ref) },
            )
        }
        Value::Some(_) => false,
    }
}

/// Changes every scalar in the value a little, and returns whether there was any.
pub(super) fn alter(value: &mut Value) -> bool {
    match value {
        Value::Bool(flag) => *flag = !*flag,
        Value::Number(number) if number.is_float() => {
            *number = if number.as_f64() == 2.0 { 3f32 } else { 2f32 }.into()
        }
        Value::Number(number) => *number = if number.as_u64() == Some(2) { 3u8 } else { 2u8 }.into(),
        Value::String(text) => text.push('2'),
        Value::Bytes(bytes) => bytes.push(2),
        other => return data_mut(other).into_iter().fold(false, |has_any, part| alter(part) | has_any),
    }
    true
}

/// Alters the value of every entry with this key, and returns whether there was any.
pub(super) fn alter_entries(value: &mut Value, key: &str) -> bool {
    let has_own = value.get_mut(key).is_some_and(alter);
    data_mut(value).into_iter().fold(has_own, |has_any, part| alter_entries(part, key) | has_any)
}

/// What a document holds, in a form that the order of its sets and the ids of its pointers do not change.
pub(super) fn contents(document: &Value) -> Vec<String> {
    fn gather(value: &Value, key: &str, found: &mut Vec<String>) {
        match value {
            Value::Object(object) => {
                for (inner, value) in
                    object.iter().filter(|(key, _)| !matches!(key.marker(), Some(Marker::Id | Marker::Ref)))
                {
                    gather(value, &if inner.is_marker() { key.to_owned() } else { inner.to_string() }, found);
                }
            }
            Value::Array(items) if !items.is_empty() => {
                items.iter().for_each(|item| gather(item, key, found))
            }
            scalar => found.push(format!("{key}: {scalar}")),
        }
    }
    let mut found = Vec::new();
    gather(document, "", &mut found);
    found.sort_unstable();
    found
}
