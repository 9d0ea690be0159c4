//! How an old schema differs from today's, once `renames` and `adds` are accounted for.
//!
//! An `edit` or `convert` step is passed as if it did nothing. What differs beneath one is only a suspicion,
//! which [`follow`](super::follow) puts to the test.

use std::collections::HashSet;

use super::schema::{Member, Place, Route, Schema, Shape, Type, find, range};
use crate::codec::{Body, Fields, Need, Terms};

/// Only a type that nests itself with no struct or enum in between goes this deep.
pub(super) const MAX_PATH: usize = 256;

/// Where two types are being compared.
#[derive(Clone, Default)]
pub(super) struct Site {
    pub old: Place,
    pub new: Place,
    /// The outermost old type above whose steps reshape it.
    pub step: Option<usize>,
    /// The length of the old path to the innermost such type.
    step_depth: usize,
}

impl Site {
    fn then(&self, old: usize, new: usize) -> Self {
        Self { old: self.old.then(old), new: self.new.then(new), ..*self }
    }
}

/// A difference that loses data, unless a step deals with it.
pub(super) struct Suspicion {
    pub sentence: String,
    pub site: Site,
    pub kind: Harm,
}

pub(super) enum Harm {
    /// No step can help.
    Certain,
    /// Old data at the site would not load.
    Refused,
    /// The same, for this variant. It `is_gone` from an enum that is still there.
    Variant { name: String, is_gone: bool },
    /// Some values of the first scalar do not fit the second.
    Narrowed(String, String),
    /// It would load as `None`.
    Emptied,
    /// The field was left out when it was empty, and would now load as something else.
    Omitted,
}

/// A field of one schema.
#[derive(Clone)]
pub(super) struct Field {
    pub owner: String,
    pub name: String,
    pub ty: usize,
    pub place: Place,
    pub step: Option<usize>,
}

/// A field that only today's schema has.
pub(super) struct Added {
    pub field: Field,
    /// A step lists it in `adds`.
    pub is_declared: bool,
    /// If old data cannot load without it: that problem, which a rename explains unless the version differs.
    pub lack: Option<Suspicion>,
    pub is_same_version: bool,
}

#[derive(Default)]
pub(super) struct Changes {
    pub suspicions: Vec<Suspicion>,
    pub removed: Vec<Field>,
    pub added: Vec<Added>,
    /// The fields that both have beneath a step, and whether each is one of that step's own type.
    pub kept: Vec<(Field, Field, bool)>,
}

/// The steps of the marked type whose own fields or variants are being compared.
#[derive(Clone, Copy)]
struct Steps<'a> {
    route: &'a Route,
    terms: Terms<'a>,
    /// Those of the struct, or of the variant once that is known.
    fields: Option<&'static Fields>,
}

impl<'a> Steps<'a> {
    fn of(route: &'a Route) -> Self {
        let fields = if let Body::Struct(fields) = route.body { Some(*fields) } else { None };
        Self { route, terms: Terms { renames: &route.renames, ..Terms::CURRENT }, fields }
    }

    /// The same, inside the variant that was stored as `name`.
    fn in_variant(mut self, name: &str) -> Option<Self> {
        let Body::Enum(variants) = self.route.body else { return None };
        let fields =
            &variants.variants[variants.find(self.terms.renamed_variant(name).unwrap_or(name)).ok()?];
        self.terms.meet_variant(name, fields);
        Some(Self { fields: Some(fields), ..self })
    }

    fn field_name<'n>(&self, stored: &'n str) -> Option<&'n str> {
        self.fields
            .map_or(Some(stored), |fields| self.terms.field_name(self.terms.variant_of(fields), stored))
    }

    /// A field's name as `adds` spells it.
    fn spelled(&self, field: &str) -> String {
        self.fields
            .and_then(Fields::variant)
            .map_or_else(|| field.to_owned(), |variant| format!("{variant}.{field}"))
    }

    fn adds(&self, field: &str) -> bool {
        self.route.adds.contains(&self.spelled(field).as_str())
    }

    fn lacks(&self, owner: &str, field: &str) -> String {
        let (owner, field) = (owner.split("::").next().unwrap_or(owner), self.spelled(field));
        format!(
            "{owner}.{field} is new, has no default and is in no step's `adds`, so saves of version {} lack it",
            self.route.from
        )
    }
}

struct Comparison<'a> {
    old: &'a Schema,
    new: &'a Schema,
    /// Pairs of types. A step may treat each of its fields in its own way, so the path to that counts too.
    visited: HashSet<(usize, usize, Vec<usize>)>,
    changes: Changes,
}

pub(super) fn changes(old: &Schema, new: &Schema) -> Changes {
    let mut comparison = Comparison { old, new, visited: HashSet::new(), changes: Changes::default() };
    comparison.compare(0, 0, "the root", &Site::default(), None);
    for (name, old) in &old.included {
        let site = |new| Site { old: Place::root(*old), new: Place::root(new), ..Site::default() };
        match find(&new.included, name) {
            Some((_, new)) => comparison.compare(*old, new, name, &site(new), None),
            None => comparison.lose(*old, name, &site(0), &mut HashSet::new()),
        }
    }
    comparison.changes
}

/// Whether the data of one type would load as the other.
pub(super) fn fits((old, old_type): (&Schema, usize), (new, new_type): (&Schema, usize)) -> bool {
    let mut trial = Comparison { old, new, visited: HashSet::new(), changes: Changes::default() };
    trial.compare(old_type, new_type, "", &Site::default(), None);
    let lacks = trial.changes.added.iter().filter_map(|added| added.lack.as_ref());
    trial.changes.suspicions.iter().chain(lacks).all(|suspicion| suspicion.site.step.is_some())
}

fn widens(old: &str, new: &str) -> bool {
    let contained = range(old).zip(range(new)).is_some_and(|(old, new)| new.0 <= old.0 && old.1 <= new.1);
    old == new
        || (old, new) == ("char", "string")
        || (contained && (!old.starts_with('f') || new.starts_with('f')))
}

/// The fields of a struct, those that it requires, and those that it leaves out. A unit has none.
fn fields_of(shape: &Shape) -> (&[Member], &[String], &[String]) {
    match shape {
        Shape::Struct { fields, required, omitted } => (fields, required, omitted),
        _ => (&[], &[], &[]),
    }
}

impl<'a> Comparison<'a> {
    fn suspect(&mut self, sentence: String, site: &Site, kind: Harm) {
        self.changes.suspicions.push(Suspicion { sentence, site: site.clone(), kind });
    }

    /// `label` names the type and field that hold these two. `steps` are those of a wrapper around them.
    fn compare(
        &mut self,
        old_index: usize,
        new_index: usize,
        label: &str,
        site: &Site,
        steps: Option<Steps<'a>>,
    ) {
        let (old, new) = (self.old.get(old_index), self.new.get(new_index));
        if let Shape::Option(inner) = new.shape
            && !matches!(old.shape, Shape::Option(_))
            && new.marked.is_none()
        {
            if self.may_be_null(old_index) {
                let sentence =
                    format!("{label} became an option, so a stored {} loads as None", old.describe());
                self.suspect(sentence, site, Harm::Emptied);
            }
            return self.compare(
                old_index,
                inner,
                label,
                &Site { new: site.new.then(0), ..site.clone() },
                steps,
            );
        }
        // Scalars are shared by every field that has one, and each must be named.
        let is_named = (!old.name.is_empty() && !new.name.is_empty()) || old.marked.is_some();
        let way = site.step.and(site.old.path.get(..=site.step_depth)).unwrap_or_default();
        let is_recursion = site.new.path.len() > MAX_PATH
            || self
                .old
                .along(site.old.root, &site.old.path)
                .filter(|&index| is_named && index == old_index)
                .count()
                > 1
            || site.old.path.len() > MAX_PATH;
        if is_recursion
            || (is_named && steps.is_none() && !self.visited.insert((old_index, new_index, way.to_vec())))
        {
            return;
        }
        let from = old.marked.as_ref().map_or(1, |marked| marked.version);
        let (to, paths) =
            new.marked.as_ref().map_or((1, &[][..]), |marked| (marked.version, &marked.migrates_from));
        let once_loaded = old.marked.iter().flat_map(|marked| &marked.migrates_from).chain([&from]);
        for lost in once_loaded.filter(|&&version| version != to && !paths.contains(&version)) {
            let sentence =
                format!("{} has no migration path from version {lost} to version {to}", new.describe());
            self.suspect(sentence, site, Harm::Certain);
        }
        let mut site = site.clone();
        let steps = match new.marked.iter().flat_map(|marked| &marked.routes).find(|route| route.from == from)
        {
            Some(route) => Some(Steps::of(route)),
            None if from == to => steps.filter(|_| new.marked.is_none()),
            None => return self.lose_parts(old_index, label, &site, &mut HashSet::new()),
        };
        if steps.is_some_and(|steps| steps.route.reshapes) && new.marked.is_some() {
            (site.step, site.step_depth) = (site.step.or(Some(old_index)), site.old.path.len());
        }
        self.compare_shapes(old_index, new_index, label, &site, steps);
    }

    /// Whether a value of the old type may be stored as a bare null.
    fn may_be_null(&self, mut index: usize) -> bool {
        for _ in 0..self.old.types.len() {
            let ty = self.old.get(index);
            match ty.shape {
                _ if ty.marked.as_ref().is_some_and(|marked| marked.version > 1 || !self.new.is_bare) => {
                    break;
                }
                Shape::Newtype(inner) => index = inner,
                Shape::Option(_) => return true,
                _ => return ty.shape.is_scalar("unit"),
            }
        }
        false
    }

    fn compare_shapes(
        &mut self,
        old_index: usize,
        new_index: usize,
        label: &str,
        site: &Site,
        steps: Option<Steps<'a>>,
    ) {
        let (old, new) = (self.old.get(old_index), self.new.get(new_index));
        let owner = if new.name.is_empty() { label } else { &new.name };
        let changed = || format!("{label} changed from {} to {}", old.describe(), new.describe());
        let is_byte = |schema: &Schema, index| schema.get(index).shape.is_scalar("u8");
        match (&old.shape, &new.shape) {
            (Shape::Opaque, _) => {}
            (_, Shape::Opaque) => {
                self.lose_parts(old_index, label, &Site { step: None, ..site.clone() }, &mut HashSet::new())
            }
            (Shape::Option(old), Shape::Option(new)) => {
                self.compare(*old, *new, label, &site.then(0, 0), steps)
            }
            (Shape::Seq(old), Shape::Seq(new)) => self.compare(*old, *new, label, &site.then(0, 0), None),
            (Shape::Newtype(old), Shape::Newtype(new)) => {
                self.compare(*old, *new, owner, &site.then(0, 0), steps)
            }
            (Shape::Newtype(old), _) if *old != old_index => {
                let site = Site { old: site.old.then(0), ..site.clone() };
                // The steps of the new type have been accounted for, and it must not be taken for old again.
                match steps.filter(|_| new.marked.is_some()) {
                    Some(_) => self.compare_shapes(*old, new_index, label, &site, steps),
                    None => self.compare(*old, new_index, label, &site, steps),
                }
            }
            (_, Shape::Newtype(inner)) if *inner != new_index => {
                let site = Site { new: site.new.then(0), ..site.clone() };
                match steps.filter(|_| old.marked.is_some() && self.new.get(*inner).marked.is_none()) {
                    Some(_) => self.compare_shapes(old_index, *inner, label, &site, steps),
                    None => self.compare(old_index, *inner, label, &site, steps),
                }
            }
            (Shape::Scalar(old), Shape::Scalar(new)) if widens(old, new) => {}
            (Shape::Scalar(old), Shape::Scalar(new)) if range(old).and(range(new)).is_some() => {
                self.suspect(changed(), site, Harm::Narrowed(old.clone(), new.clone()));
            }
            (Shape::Seq(item), bytes) if bytes.is_scalar("bytes") && is_byte(self.old, *item) => {}
            (bytes, Shape::Seq(item)) if bytes.is_scalar("bytes") && is_byte(self.new, *item) => {}
            (Shape::Map(old_key, old_value), Shape::Map(new_key, new_value)) => {
                self.compare(*old_key, *new_key, &format!("a key of {label}"), &site.then(0, 0), None);
                self.compare(*old_value, *new_value, label, &site.then(1, 1), None);
            }
            (Shape::Tuple(old), Shape::Tuple(new))
                if old.len() == new.len() || (old.len() < new.len() && steps.is_some()) =>
            {
                self.compare_elements(owner, old, new, site, steps);
            }
            (Shape::Tuple(old), Shape::Seq(new)) => {
                for (at, old) in old.iter().enumerate() {
                    self.compare(*old, *new, label, &site.then(at, 0), None);
                }
            }
            (Shape::Struct { .. }, Shape::Struct { .. }) => {
                self.compare_fields(owner, &old.shape, &new.shape, site, steps)
            }
            (Shape::Enum(old), Shape::Enum(new)) => {
                self.compare_members(owner, "variant", old, new, site, steps)
            }
            (Shape::Trait(old), Shape::Trait(new)) => {
                self.compare_members(owner, "type", old, new, site, None)
            }
            _ => {
                self.suspect(changed(), site, Harm::Refused);
                self.lose_parts(old_index, label, site, &mut HashSet::new());
                self.gain(new_index, label, &site.new, site.step, &mut HashSet::new());
            }
        }
    }

    fn compare_elements(
        &mut self,
        owner: &str,
        old: &[usize],
        new: &[usize],
        site: &Site,
        steps: Option<Steps<'a>>,
    ) {
        for (at, new) in new.iter().enumerate() {
            let is_defaulted = |steps: &Steps<'_>| {
                steps
                    .fields
                    .and_then(|fields| fields.fields.get(at))
                    .is_some_and(|field| field.need == Need::Defaulted)
            };
            if let Some(old) = old.get(at) {
                self.compare(*old, *new, &format!("{owner}.{at}"), &site.then(at, at), None);
            } else if let Some(steps) =
                steps.filter(|steps| !steps.adds(&at.to_string()) && !is_defaulted(steps))
            {
                self.suspect(steps.lacks(owner, &at.to_string()), site, Harm::Refused);
            }
        }
    }

    fn compare_members(
        &mut self,
        owner: &str,
        kind: &str,
        old: &[Member],
        new: &[Member],
        site: &Site,
        steps: Option<Steps<'a>>,
    ) {
        for (old_at, (stored, old_type)) in old.iter().enumerate() {
            let name = steps.and_then(|steps| steps.terms.renamed_variant(stored)).unwrap_or(stored);
            let label = format!("{owner}::{name}");
            let Some((new_at, new_type)) = find(new, name) else {
                let site = Site { old: site.old.then(old_at), ..site.clone() };
                let harm = Harm::Variant { name: stored.clone(), is_gone: true };
                self.suspect(format!("{owner} no longer has the {kind} `{stored}`"), &site, harm);
                self.lose(*old_type, &label, &site, &mut HashSet::new());
                continue;
            };
            let (site, steps) = (site.then(old_at, new_at), steps.and_then(|steps| steps.in_variant(stored)));
            let (was, is) = (self.old.get(*old_type), self.new.get(new_type));
            let is_unit = |ty: &Type| kind == "variant" && ty.shape.is_scalar("unit");
            let has_fields = |ty: &Type| ty.name.is_empty() && matches!(ty.shape, Shape::Struct { .. });
            if (is_unit(was) && has_fields(is)) || (has_fields(was) && is_unit(is)) {
                self.compare_fields(&label, &was.shape, &is.shape, &site, steps);
            } else if !(is_unit(was) && matches!(is.shape, Shape::Option(_)) && is.marked.is_none()) {
                self.compare(*old_type, new_type, &label, &site, steps);
            }
        }
        for (at, (name, ty)) in new.iter().enumerate().filter(|(_, (name, _))| find(old, name).is_none()) {
            self.gain(*ty, &format!("{owner}::{name}"), &site.new.then(at), site.step, &mut HashSet::new());
        }
    }

    fn compare_fields(
        &mut self,
        owner: &str,
        old: &Shape,
        new: &Shape,
        site: &Site,
        steps: Option<Steps<'a>>,
    ) {
        let ((old, was, left_out), (new, required, omitted)) = (fields_of(old), fields_of(new));
        let field = |name: &str, ty, place| Field {
            owner: owner.to_owned(),
            name: name.to_owned(),
            ty,
            place,
            step: site.step,
        };
        let mut matched = Vec::new();
        // A field that is still read but no longer required may have become another's alias.
        let mut aliases = Vec::new();
        for (old_at, (stored, old_type)) in old.iter().enumerate() {
            let before = field(stored, *old_type, site.old.then(old_at));
            let today = steps.map_or(Some(stored.as_str()), |steps| steps.field_name(stored));
            let Some((new_at, new_type)) = today.and_then(|name| find(new, name)) else {
                let site = Site { old: before.place.clone(), ..site.clone() };
                self.changes.removed.push(before);
                self.lose(*old_type, &format!("{owner}.{stored}"), &site, &mut HashSet::new());
                continue;
            };
            let (name, inner) = (&new[new_at].0, site.then(old_at, new_at));
            let label = format!("{owner}.{name}");
            matched.push(new_at);
            aliases.extend((was.contains(stored) && !required.contains(name)).then_some(new_type));
            if left_out.contains(stored) && !omitted.contains(name) {
                let sentence =
                    format!("{label} was left out of JSON when it was empty, and no longer loads as that");
                self.suspect(sentence, &inner, Harm::Omitted);
            }
            if site.step.is_some() {
                let is_own = site.old.path.len() <= site.step_depth + usize::from(steps.is_some());
                self.changes.kept.push((before, field(name, new_type, inner.new.clone()), is_own));
            }
            // An adjacently tagged enum shows as a struct, whose first field is the variant.
            self.compare(*old_type, new_type, &label, &inner, steps.filter(|steps| steps.fields.is_none()));
        }
        for (at, (name, ty)) in new.iter().enumerate().filter(|(at, _)| !matched.contains(at)) {
            let is_declared = steps.is_some_and(|steps| steps.adds(name));
            let alias = aliases.iter().position(|alias| alias == ty).filter(|_| required.contains(name));
            let is_lacking =
                required.contains(name) && !is_declared && alias.map(|at| aliases.remove(at)).is_none();
            let lack = is_lacking.then(|| Suspicion {
                sentence: match steps {
                    Some(steps) => steps.lacks(owner, name),
                    None => format!("{owner}.{name} is new and has no default, so old saves lack it"),
                },
                site: site.clone(),
                kind: Harm::Refused,
            });
            let field = field(name, *ty, site.new.then(at));
            self.gain(*ty, &format!("{owner}.{name}"), &field.place, site.step, &mut HashSet::new());
            self.changes.added.push(Added { field, is_declared, lack, is_same_version: steps.is_none() });
        }
    }
}

/// Parts that have no counterpart at their place.
impl Comparison<'_> {
    /// Looks into an old part. A marked type may live on elsewhere, and a step may move any field.
    fn lose(&mut self, index: usize, label: &str, site: &Site, seen: &mut HashSet<usize>) {
        let marked =
            self.old.get(index).marked.as_ref().filter(|marked| self.old.only_marked(&marked.name).is_some());
        match marked.and_then(|marked| self.new.only_marked(&marked.name)) {
            Some((new_index, new)) => {
                self.compare(index, new_index, label, &Site { new, ..site.clone() }, None)
            }
            None => self.lose_parts(index, label, site, seen),
        }
    }

    fn lose_parts(&mut self, index: usize, label: &str, site: &Site, seen: &mut HashSet<usize>) {
        let ty = self.old.get(index);
        let owner = if ty.name.is_empty() { label } else { &ty.name };
        seen.insert(index);
        for (choice, part) in ty.shape.parts().into_iter().enumerate() {
            let inner = Site { old: site.old.then(choice), ..site.clone() };
            let label = match (&ty.shape, site.step) {
                (Shape::Struct { fields, .. }, step @ Some(_)) => {
                    let (name, place) = (fields[choice].0.clone(), inner.old.clone());
                    self.changes.removed.push(Field { owner: owner.to_owned(), name, ty: part, place, step });
                    format!("{owner}.{}", fields[choice].0)
                }
                (Shape::Enum(variants), Some(_)) => {
                    let name = variants[choice].0.clone();
                    let (label, sentence) =
                        (format!("{owner}::{name}"), format!("no step deals with {owner}::{name}"));
                    self.suspect(sentence, &inner, Harm::Variant { name, is_gone: false });
                    label
                }
                _ => owner.to_owned(),
            };
            if !seen.contains(&part) {
                self.lose(part, &label, &inner, seen);
            }
        }
    }

    /// Lists the fields inside a new part, any of which a step may be meant to fill.
    fn gain(
        &mut self,
        index: usize,
        label: &str,
        place: &Place,
        step: Option<usize>,
        seen: &mut HashSet<usize>,
    ) {
        let ty = self.new.get(index);
        if step.is_none() || !seen.insert(index) {
            return;
        }
        let owner = if ty.name.is_empty() { label } else { &ty.name };
        for (choice, part) in ty.shape.parts().into_iter().enumerate() {
            let label = match &ty.shape {
                Shape::Struct { fields, .. } => {
                    let (name, place) = (fields[choice].0.clone(), place.then(choice));
                    let field = Field { owner: owner.to_owned(), name, ty: part, place, step };
                    self.changes.added.push(Added {
                        field,
                        is_declared: false,
                        lack: None,
                        is_same_version: false,
                    });
                    format!("{owner}.{}", fields[choice].0)
                }
                Shape::Enum(variants) => format!("{owner}::{}", variants[choice].0),
                _ => owner.to_owned(),
            };
            // A marked type that was there before is compared with its own old form.
            if self
                .new
                .get(part)
                .marked
                .as_ref()
                .is_none_or(|marked| self.old.only_marked(&marked.name).is_none())
            {
                self.gain(part, &label, &place.then(choice), step, seen);
            }
        }
    }
}
