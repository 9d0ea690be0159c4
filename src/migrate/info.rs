//! What is known about a marked type.

use std::fmt;
use std::sync::OnceLock;

use super::route::{Routes, Step};
use crate::registry;
use crate::report::StepKind;
use crate::write::{Site, Stamp};

/// A type with `#[serializable]`. Only the macro may implement it.
#[diagnostic::on_unimplemented(message = "`{Self}` is not marked #[scylla_ser::serializable]")]
pub trait Marked {
    /// The type's name, version, fields and steps. All instances of a generic type share them.
    fn type_info() -> &'static TypeInfo;

    #[doc(hidden)]
    const WRAPS: bool;

    #[doc(hidden)]
    const HAS_STEPS: bool;

    #[doc(hidden)]
    const CONVERTS: bool;

    /// Whether it declares a `with` or `renames` step.
    #[doc(hidden)]
    const MENDS: bool;

    #[doc(hidden)]
    const IS_GENERIC: bool;

    /// `slot` as `Any`, unless the type has parameters.
    #[doc(hidden)]
    fn slot_as_any(slot: &mut Option<Self>) -> Option<&mut dyn std::any::Any>
    where
        Self: Sized;
}

/// A marked type with no generic parameters or lifetimes, which steps and custom serializers can
/// be added for at run time.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a #[serializable] type without generic parameters",
    note = "a generic type takes its `with` and `convert` steps as #[migration] attributes"
)]
pub trait Concrete: Marked + 'static {}

/// One migration step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct StepInfo {
    /// The version that it starts from.
    pub from: u32,
    /// The version that it leads to.
    pub to: u32,
    /// How it gets there.
    pub kind: StepKind,
    /// The fields that data from before it may lack: `"stamina"`, `"Variant.field"` or `"Move.2"`.
    pub adds: &'static [&'static str],
    /// For a `renames` step, the pairs of old and new names.
    pub renames: &'static [(&'static str, &'static str)],
}

impl StepInfo {
    #[doc(hidden)]
    pub const fn new(from: u32, to: u32, kind: StepKind) -> Self {
        Self { from, to, kind, adds: &[], renames: &[] }
    }

    #[doc(hidden)]
    pub const fn adding(self, adds: &'static [&'static str]) -> Self {
        Self { adds, ..self }
    }

    #[doc(hidden)]
    pub const fn renaming(self, renames: &'static [(&'static str, &'static str)]) -> Self {
        Self { renames, ..self }
    }
}

/// One stored field of a struct.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct FieldInfo {
    /// The name that it is stored under. For a tuple struct, its position.
    pub name: &'static str,
    /// Its name in the source.
    pub rust_name: &'static str,
    /// Whether it has `#[scylla(required)]`.
    pub required: bool,
}

impl FieldInfo {
    #[doc(hidden)]
    pub const fn new(name: &'static str, rust_name: &'static str, required: bool) -> Self {
        Self { name, rust_name, required }
    }
}

/// Where a type's data stands in relation to its markers.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub enum Form {
    /// Beside them. With the keys that it takes out of an object it is flattened into, `$of` and
    /// `$version` first, unless it has flattened fields itself.
    Struct(Option<&'static [&'static str]>),
    /// Under `$value`.
    Wrapped,
    /// Under `$value`, and stored bare it is another type's data.
    Wrapper,
}

/// What the macro read off a type.
#[doc(hidden)]
pub struct Declared {
    pub rust_name: &'static str,
    pub serde_name: &'static str,
    pub alias: Option<&'static str>,
    pub old_names: &'static [&'static str],
    pub version: u32,
    pub stamp: Stamp<'static>,
    pub form: Form,
    /// The marked types that it flattens or wraps, as far as they show.
    pub held: &'static [fn() -> Option<&'static TypeInfo>],
    pub fields: &'static [FieldInfo],
    pub steps: &'static [StepInfo],
}

/// The name, version, fields and migration steps of a `#[serializable]` type.
pub struct TypeInfo {
    pub(crate) declared: Declared,
    pub(crate) site: Site,
    routes: OnceLock<Routes>,
}

impl TypeInfo {
    #[doc(hidden)]
    pub const fn new(declared: Declared) -> Self {
        Self { declared, site: Site::new(1), routes: OnceLock::new() }
    }

    /// The information for `T`.
    pub fn of<T: Marked>() -> &'static Self {
        T::type_info()
    }

    /// What is stored as `$type`: the alias, or else the type's name.
    #[inline]
    pub fn name(&self) -> &'static str {
        self.declared.alias.unwrap_or(self.declared.rust_name)
    }

    /// The type's name in the source, without its module.
    pub fn rust_name(&self) -> &'static str {
        self.declared.rust_name
    }

    /// The alias, if the type declares one.
    pub fn alias(&self) -> Option<&'static str> {
        self.declared.alias
    }

    /// Names that the type was stored under before.
    pub fn old_names(&self) -> &'static [&'static str] {
        self.declared.old_names
    }

    /// The current version.
    #[inline]
    pub fn version(&self) -> u32 {
        self.declared.version
    }

    /// A struct's stored fields, in order. Empty for an enum.
    pub fn fields(&self) -> &'static [FieldInfo] {
        self.declared.fields
    }

    /// The field stored under `name`.
    pub fn field(&self, name: &str) -> Option<&'static FieldInfo> {
        self.fields().iter().find(|field| field.name == name)
    }

    /// The steps declared on the type.
    pub fn steps(&self) -> &'static [StepInfo] {
        self.declared.steps
    }

    /// The declared steps that lead from one version to another, fewest first. `None` if none do.
    pub fn path(&self, from: u32, to: u32) -> Option<Vec<StepInfo>> {
        let routes = Routes::to(to, self.declared_steps());
        routes.from(from).map(|route| route.iter().map(|step| step.info).collect())
    }

    pub(crate) fn declared_steps(&self) -> impl Iterator<Item = Step> {
        self.steps().iter().enumerate().map(|(index, &info)| Step { info, index, added: false })
    }

    #[inline]
    pub(crate) fn routes(&self) -> &Routes {
        self.routes.get_or_init(|| Routes::to(self.version(), self.declared_steps()))
    }

    #[inline]
    pub(crate) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// Whether today's version is stored as fields beside its markers.
    pub(crate) fn has_fields(&self) -> bool {
        matches!(self.declared.form, Form::Struct(_))
    }

    /// Whether any of its keys may look like a marker.
    pub(crate) fn may_have_odd_keys(&self) -> bool {
        !matches!(self.declared.form, Form::Struct(Some(keys)) if !keys[2..].iter().any(|key| key.starts_with('$')))
    }

    /// Whether it flattens or wraps the type with this name, at most `levels` down.
    pub(crate) fn holds(&self, name: &str, levels: u8) -> bool {
        let mut held = self.declared.held.iter().filter_map(|held| held());
        levels > 0 && held.any(|held| held.answers_to(name) || held.holds(name, levels - 1))
    }

    #[inline]
    pub(crate) fn answers_to(&self, name: &str) -> bool {
        name == self.name() || self.old_names().contains(&name)
    }
}

impl fmt::Debug for TypeInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("TypeInfo");
        fields.field("name", &self.name()).field("version", &self.version());
        fields.field("fields", &self.fields()).field("steps", &self.steps()).finish()
    }
}

/// Every marked type in the program, by name.
pub fn marked_types() -> &'static [&'static TypeInfo] {
    &registry::get().types
}

/// The marked type that is or was stored under `name`. One with that alias comes first.
pub fn find_type(name: &str) -> Option<&'static TypeInfo> {
    let by_name = || marked_types().iter().copied().find(|info| info.answers_to(name));
    registry::get().aliases.get(name).copied().or_else(by_name)
}
