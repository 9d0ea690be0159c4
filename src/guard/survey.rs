//! Learning a type's [`Schema`]: a marked type's from its table, and any other's from the [`Tracer`].

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

use super::compare::MAX_PATH;
use super::hooks::{MarkedType, Traced, tracing};
use super::schema::{Marked, Member, Route, Schema, Shape, Type};
use super::tracer::{Request, Sighting, Tracer};
use crate::codec::{Body, Fields, Need, Style, Tagging, Variants};
use crate::custom;
use crate::migrate::{StepKind, TypeInfo};
use crate::options::Format;
use crate::poly::table::{Implementation, TraitTable};
use crate::settings::Settings;

#[derive(Clone, Copy)]
enum Start {
    /// The root with this number.
    Root(usize),
    /// One type of a trait. Its tracer is behind erased-serde.
    Object(&'static Implementation),
    /// A marked type, one of its variants and one of that variant's fields.
    Field(MarkedType, usize, usize),
}

/// One part of a type, as the choices that lead to it.
#[derive(Clone)]
struct Place {
    start: Start,
    path: Vec<usize>,
}

impl From<Start> for Place {
    fn from(start: Start) -> Self {
        Self { start, path: Vec::new() }
    }
}

/// What two places with the same type have in common.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Marked(TypeId),
    Object(*const TraitTable),
    /// With the name of its visitor.
    Plain(Request, &'static str),
    /// Nothing tells its type, so it has only its index.
    Anonymous(usize),
}

struct Survey<'a> {
    settings: &'a Settings,
    roots: &'a [&'a dyn Fn(Tracer<'_>)],
    types: Vec<Type>,
    known: HashMap<Identity, usize>,
    pending: VecDeque<(usize, Place, Sighting)>,
    /// The type that is being described.
    current: usize,
    /// Each pointer that serde copies: the type that holds it, and which of its parts it is.
    copied: HashSet<(usize, usize)>,
    is_copied: Cell<bool>,
}

impl Survey<'_> {
    /// What the part at `place` asks for, and whether `skip_defaults` may omit the field it starts at.
    fn look(&self, place: &Place, given: &[String]) -> (Sighting, bool) {
        let seen = RefCell::new(None);
        let tracer = Tracer { path: &place.path, given, seen: &seen, is_copied: &self.is_copied };
        let mut has_zero = false;
        tracing(|| match place.start {
            Start::Root(number) => self.roots[number](tracer),
            Start::Object(object) => (object.trace)(&mut <dyn erased_serde::Deserializer>::erase(tracer)),
            Start::Field(marked, variant, index) => has_zero = (marked.trace_field)(variant, index, tracer),
        });
        let is_custom = |sighting: &Sighting| match sighting.traced {
            Some(Traced::Marked(marked)) => custom::is_overridden(&self.settings.session(), marked.type_id),
            _ => false,
        };
        let seen = seen.into_inner().filter(|sighting| place.path.len() < MAX_PATH && !is_custom(sighting));
        (seen.unwrap_or(Sighting { request: Request::Any, visitor: "", traced: None }), has_zero)
    }

    /// The index of the type at `place`, which is queued if it is new.
    fn type_at(&mut self, place: Place) -> usize {
        let ((sighting, _), next) = (self.look(&place, &[]), self.types.len());
        let is_self_evident = matches!(
            sighting.request,
            Request::Struct(..) | Request::Enum(..) | Request::Newtype(_) | Request::Scalar(_)
        );
        let identity = match (sighting.traced, place.start) {
            (Some(Traced::Marked(marked)), _) => Identity::Marked(marked.type_id),
            (Some(Traced::Object(table)), _) => Identity::Object(table),
            // Behind erased-serde all visitors have one name.
            (None, Start::Object(_)) if !is_self_evident => Identity::Anonymous(next),
            (None, _) => Identity::Plain(sighting.request.clone(), sighting.visitor),
        };
        let index = *self.known.entry(identity).or_insert(next);
        if index == next {
            self.types.push(Type::default());
            self.pending.push_back((index, place, sighting));
        }
        index
    }

    /// Adds a type that has no place of its own, such as a variant's payload.
    fn add(&mut self, shape: Shape) -> usize {
        self.types.push(Type { shape, ..Type::default() });
        self.types.len() - 1
    }

    fn describe(&mut self, place: &Place, sighting: Sighting) -> Type {
        match sighting.traced {
            Some(Traced::Object(table)) => Type {
                name: format!("dyn {}", table.name()),
                marked: None,
                shape: Shape::Trait(self.implementations(table)),
            },
            Some(Traced::Marked(marked)) => Type {
                name: marked.info.name().to_owned(),
                marked: Some(self.versions(marked)),
                shape: self.marked_shape(marked),
            },
            None => {
                let (name, shape) = self.plain_shape(place, sighting.request);
                Type { name: name.to_owned(), marked: None, shape }
            }
        }
    }

    fn implementations(&mut self, table: &TraitTable) -> Vec<Member> {
        let mut members = Vec::new();
        let mut implementations = table.all().to_vec();
        implementations.sort_by_key(|implementation| implementation.name());
        for implementation in implementations {
            let index = self.type_at(Start::Object(implementation).into());
            let own: Vec<_> = implementation.old_names().chain([implementation.name()]).collect();
            let aliased = self.settings.extensions.iter().flat_map(|all| {
                all.aliases
                    .keys()
                    .filter(|old| all.aliases_of(old).any(|new| own.contains(&new)))
                    .map(String::as_str)
            });
            members.extend(own.iter().copied().chain(aliased).map(|name| (name.to_owned(), index)));
        }
        members.sort();
        members
    }
}

/// Plain types.
impl Survey<'_> {
    fn plain_shape(&mut self, place: &Place, request: Request) -> (&'static str, Shape) {
        match request {
            Request::Any => ("", Shape::Opaque),
            Request::Scalar(name) => ("", Shape::Scalar(name.to_owned())),
            Request::Option => ("", Shape::Option(self.part(place, 0))),
            Request::Newtype(name) => (name, Shape::Newtype(self.part(place, 0))),
            Request::Seq => ("", Shape::Seq(self.part(place, 0))),
            Request::Map => ("", Shape::Map(self.part(place, 0), self.part(place, 1))),
            Request::Tuple(len) => ("", Shape::Tuple(self.elements(place, len))),
            Request::Struct(name, fields, _) => (
                name,
                Shape::Struct {
                    fields: self.members(place, fields),
                    required: self.required(place),
                    omitted: Vec::new(),
                },
            ),
            Request::Enum(name, variants) => (name, Shape::Enum(self.members(place, variants))),
        }
    }

    fn part(&mut self, place: &Place, choice: usize) -> usize {
        self.is_copied.set(false);
        let index = self.type_at(Place { path: [&place.path[..], &[choice]].concat(), ..*place });
        if self.is_copied.get() {
            self.copied.insert((self.current, choice));
        }
        index
    }

    fn elements(&mut self, place: &Place, len: usize) -> Vec<usize> {
        // Reaching an element fills in all before it, and only an array is longer than serde's tuples.
        if len > 256 {
            return vec![self.part(place, 0); len];
        }
        (0..len).map(|choice| self.part(place, choice)).collect()
    }

    fn members(&mut self, place: &Place, names: &[&str]) -> Vec<Member> {
        names
            .iter()
            .enumerate()
            .map(|(choice, name)| ((*name).to_owned(), self.part(place, choice)))
            .collect()
    }

    /// serde names one missing field at a time.
    fn required(&self, place: &Place) -> Vec<String> {
        let mut required = Vec::new();
        while let Request::Struct(.., missing) = self.look(place, &required).0.request
            && let [field] = &missing[..]
            && !required.contains(field)
        {
            required.push(field.clone());
        }
        required
    }
}

/// Marked types. Each gets the shape that serde's derive would show for it.
impl Survey<'_> {
    fn versions(&self, MarkedType { info, body, .. }: MarkedType) -> Marked {
        let starts = self.settings.routes_of(info).starts().filter(|&start| start < info.version());
        let migrates_from: Vec<_> = starts.collect();
        let routes = migrates_from.iter().filter_map(|&from| self.route(info, body, from)).collect();
        Marked { name: info.name().to_owned(), version: info.version(), migrates_from, routes }
    }

    fn route(&self, info: &'static TypeInfo, body: &'static Body, from: u32) -> Option<Route> {
        let chain = self.settings.routes_of(info).from(from)?.iter().map(|step| step.info);
        let added = self.settings.steps_added_to(info).into_iter().flat_map(|added| &added.steps);
        let steps = info.steps().iter().chain(added.map(|(step, _)| step));
        Some(Route {
            from,
            reshapes: chain.clone().any(|step| step.kind.reshapes()),
            body,
            adds: steps.filter(|step| step.to > from).flat_map(|step| step.adds).copied().collect(),
            renames: chain.filter(|step| step.kind == StepKind::Renames).map(|step| step.renames).collect(),
        })
    }

    fn marked_shape(&mut self, mut marked: MarkedType) -> Shape {
        // A transparent type has the shape of what it holds, which may be another such type, or itself.
        for _ in 0..MAX_PATH {
            let place = match marked.body {
                Body::Struct(fields) if fields.style == Style::Transparent => {
                    Start::Field(marked, 0, 0).into()
                }
                Body::Struct(fields) => return self.fields_shape(marked, 0, fields),
                Body::Enum(variants) => return self.enum_shape(marked, variants),
            };
            match self.look(&place, &[]).0 {
                Sighting { traced: Some(Traced::Marked(inner)), .. } => marked = inner,
                Sighting { request, .. } => return self.plain_shape(&place, request).1,
            }
        }
        Shape::Opaque
    }

    fn fields_shape(&mut self, marked: MarkedType, variant: usize, fields: &Fields) -> Shape {
        let place = |index| Place::from(Start::Field(marked, variant, index));
        match fields.style {
            _ if fields.flattens => Shape::Opaque,
            Style::Unit => Shape::Scalar("unit".to_owned()),
            Style::Newtype | Style::Transparent => Shape::Newtype(self.type_at(place(0))),
            Style::Tuple => {
                Shape::Tuple((0..fields.fields.len()).map(|at| self.type_at(place(at))).collect())
            }
            Style::Struct => {
                let (mut members, mut required, mut omitted) = (Vec::new(), Vec::new(), Vec::new());
                for (at, field) in fields.fields.iter().enumerate() {
                    let index = self.type_at(place(at));
                    let keys: BTreeSet<_> = field.aliases.iter().chain([&field.name]).collect();
                    members.extend(keys.into_iter().map(|key| ((*key).to_owned(), index)));
                    let (is_required, is_omitted) = self.presence(&place(at), field.need);
                    required.extend(is_required.then(|| field.name.to_owned()));
                    omitted.extend(is_omitted.then(|| field.name.to_owned()));
                }
                Shape::Struct { fields: members, required, omitted }
            }
        }
    }

    /// Whether a load needs the field, and whether a save may leave it out.
    fn presence(&self, field: &Place, need: Need) -> (bool, bool) {
        let ((sighting, has_zero), options) = (self.look(field, &[]), self.settings.options);
        let omits_none = options.format == Format::Json && (options.skip_nulls || options.skip_defaults);
        match need {
            Need::Defaulted | Need::Flattened => (false, false),
            Need::Required | Need::Adapted => (true, false),
            Need::Omissible if has_zero && options.omits_zeros() => (false, true),
            Need::Omissible | Need::Ordinary if sighting.request == Request::Option => (false, omits_none),
            Need::Omissible | Need::Ordinary => (true, false),
        }
    }

    fn enum_shape(&mut self, marked: MarkedType, variants: &Variants) -> Shape {
        let members = |payloads: &[usize]| {
            let names = variants.names.iter().zip(variants.places);
            Shape::Enum(names.map(|(name, &variant)| ((*name).to_owned(), payloads[variant])).collect())
        };
        match variants.tagging {
            _ if variants.has_untagged() => Shape::Opaque,
            Tagging::Internal(_) => Shape::Opaque,
            Tagging::Adjacent(keys) => {
                let unit = self.add(Shape::Scalar("unit".to_owned()));
                let parts = [self.add(members(&vec![unit; variants.tagged])), self.add(Shape::Opaque)];
                let required = keys.map(str::to_owned);
                Shape::Struct {
                    fields: required.iter().cloned().zip(parts).collect(),
                    required: required.into(),
                    omitted: Vec::new(),
                }
            }
            Tagging::External => {
                let payload = |(variant, fields)| match self.fields_shape(marked, variant, fields) {
                    Shape::Newtype(inner) => inner,
                    shape => self.add(shape),
                };
                members(&variants.variants.iter().enumerate().map(payload).collect::<Vec<_>>())
            }
        }
    }
}

impl Survey<'_> {
    /// Adds each part of a type that is a copied pointer, or holds one in types that have no name.
    fn list_copied(&self, index: usize, label: &str, levels: u8, found: &mut Vec<String>) {
        let shape = &self.types[index].shape;
        for (choice, part) in shape.parts().into_iter().enumerate() {
            let label = match shape {
                Shape::Struct { fields, .. } => format!("{label}.{}", fields[choice].0),
                Shape::Enum(variants) => format!("{label}::{}", variants[choice].0),
                _ => label.to_owned(),
            };
            if self.copied.contains(&(index, choice)) {
                found.push(label);
            } else if levels > 0 && self.types[part].name.is_empty() {
                self.list_copied(part, &label, levels - 1, found);
            }
        }
    }
}

/// The schema of the first of these `roots`, with the others included.
pub(super) fn schema_of(settings: &Settings, roots: &[&dyn Fn(Tracer<'_>)]) -> Schema {
    let mut survey = Survey {
        settings,
        roots,
        types: Vec::new(),
        known: HashMap::new(),
        pending: VecDeque::new(),
        current: 0,
        copied: HashSet::new(),
        is_copied: Cell::new(false),
    };
    let indexes: Vec<_> = (0..roots.len()).map(|number| survey.type_at(Start::Root(number).into())).collect();
    while let Some((index, place, sighting)) = survey.pending.pop_front() {
        survey.current = index;
        survey.types[index] = survey.describe(&place, sighting);
    }
    let mut copied = Vec::new();
    for (index, ty) in
        survey.types.iter().enumerate().filter(|(index, ty)| *index == 0 || !ty.name.is_empty())
    {
        survey.list_copied(index, if ty.name.is_empty() { "the root" } else { &ty.name }, 8, &mut copied);
    }
    let included =
        indexes[1..].iter().map(|&index| (survey.types[index].describe().to_owned(), index)).collect();
    let is_bare = !settings.options.type_info && !settings.options.version_info;
    Schema { types: survey.types, included, copied, is_bare }
}
