//! Which types implement which trait, and under what names.

use std::any::Any;
use std::sync::OnceLock;

use foldhash::HashMap;

use crate::error::{Error, ErrorKind, Result};
use crate::migrate::TypeInfo;
use crate::read::Reader;
use crate::registry;
use crate::session::Session;
use crate::write::Stamp;

/// A `Box` of the concrete type.
pub type Loaded = Box<dyn Any>;

/// One `#[polymorphic] impl`.
pub struct Implementation {
    pub table: fn() -> &'static TraitTable,
    /// As written in the source.
    pub rust_name: &'static str,
    /// The name to store, given `name = ...` or else for a type that is not marked.
    pub given_name: Option<&'static str>,
    pub bare_name: &'static str,
    pub old_names: &'static [&'static str],
    pub type_info: fn() -> Option<&'static TypeInfo>,
    /// Reads an object whose `$type` names this, markers and all.
    pub read: fn(&mut Reader<'_, '_>) -> Result<Loaded>,
    /// Runs the type's `Deserialize`, for the schema guard.
    pub trace: fn(&mut dyn erased_serde::Deserializer<'_>),
    /// Puts what was loaded into an `Option<Box<dyn Trait>>`.
    pub deliver: fn(Loaded, &mut dyn Any),
    /// Fills an `Option<Weak<dyn Trait>>` with a dead one.
    pub dead: fn(&mut dyn Any),
    pub stamps: OnceLock<Stamps>,
}

/// What follows an object's markers.
#[derive(Clone, Copy)]
pub(super) enum Form {
    Fields,
    /// Its own payload, under `$value`.
    Wrapped,
    /// The same for a custom serializer's, which has no version.
    Custom,
}

pub struct Stamps {
    /// By [`Form`].
    by_form: [Stamp<'static>; 3],
    duplicate: bool,
}

impl Implementation {
    pub(crate) fn name(&self) -> &'static str {
        self.given_name.or_else(|| Some((self.type_info)()?.name())).unwrap_or(self.bare_name)
    }

    pub(crate) fn old_names(&self) -> impl Iterator<Item = &'static str> {
        let of_type =
            (self.type_info)().filter(|_| self.given_name.is_none()).map_or(&[][..], TypeInfo::old_names);
        self.old_names.iter().chain(of_type).copied()
    }

    #[inline]
    pub(super) fn stamp(&'static self, form: Form) -> Result<&'static Stamp<'static>> {
        let stamps = self.stamps.get_or_init(|| {
            let (name, version) = (self.name(), (self.type_info)().map_or(0, TypeInfo::version));
            let by_form = [(version, false), (version, true), (0, true)].map(|(version, wraps)| Stamp {
                name,
                version: version.into(),
                wraps,
                is_object: true,
            });
            Stamps {
                by_form,
                duplicate: (self.table)().names().get(name).is_none_or(|known| known.len() != 1),
            }
        });
        if stamps.duplicate {
            return Err((self.table)().duplicate(self.name()));
        }
        Ok(&stamps.by_form[form as usize])
    }
}

/// The implementations of one `#[polymorphic]` trait.
pub struct TraitTable {
    name: &'static str,
    all: OnceLock<Vec<&'static Implementation>>,
    names: OnceLock<HashMap<&'static str, Vec<&'static Implementation>>>,
}

impl TraitTable {
    pub const fn new(name: &'static str) -> Self {
        Self { name, all: OnceLock::new(), names: OnceLock::new() }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    pub(crate) fn implementations(&self) -> impl Iterator<Item = &'static Implementation> {
        self.all().iter().copied()
    }

    #[inline]
    pub(crate) fn all(&self) -> &[&'static Implementation] {
        self.all.get_or_init(|| {
            let all = registry::get().implementations.iter().copied();
            all.filter(|implementation| std::ptr::eq((implementation.table)(), self)).collect()
        })
    }

    #[inline]
    pub(super) fn address(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    #[inline]
    fn names(&self) -> &HashMap<&'static str, Vec<&'static Implementation>> {
        self.names.get_or_init(|| {
            let mut names = HashMap::<_, Vec<_>>::default();
            for implementation in self.implementations() {
                for name in implementation.old_names().chain([implementation.name()]) {
                    let owners: &mut Vec<&Implementation> = names.entry(name).or_default();
                    if !owners.last().is_some_and(|last| std::ptr::eq(*last, implementation)) {
                        owners.push(implementation);
                    }
                }
            }
            names
        })
    }

    #[cold]
    fn duplicate(&self, name: &str) -> Error {
        let owners: Vec<_> =
            self.names().get(name).into_iter().flatten().map(|owner| owner.rust_name).collect();
        Error::new(
            ErrorKind::UnknownType,
            format_args!(
                "duplicate name `{name}` for trait {}: {} could not be told apart; give each its own alias or \
                 #[polymorphic(name = \"...\")]",
                self.name,
                owners.join(" and "),
            ),
        )
    }

    #[inline]
    fn exactly(&self, name: &str) -> Result<Option<&'static Implementation>> {
        match self.names().get(name).map(Vec::as_slice) {
            None => Ok(None),
            Some([only]) => Ok(Some(only)),
            Some(_) => Err(self.duplicate(name)),
        }
    }

    /// The implementation that a stored `$type` means.
    #[inline]
    pub(super) fn find(&self, stored: &str, session: &Session) -> Result<Option<&'static Implementation>> {
        match self.exactly(stored)? {
            Some(found) => Ok(Some(found)),
            None => self.find_renamed(stored, session),
        }
    }

    fn find_renamed(&self, stored: &str, session: &Session) -> Result<Option<&'static Implementation>> {
        let names = [stored].into_iter().chain(session.options.dotnet.then(|| dotnet_class(stored)));
        let mut candidates = names.flat_map(|name| [name].into_iter().chain(session.aliases_of(name)));
        candidates.find_map(|name| self.exactly(name).transpose()).transpose()
    }

    #[cold]
    pub(super) fn unknown(&self, stored: Option<&str>) -> Error {
        let mut known: Vec<_> = self.implementations().map(Implementation::name).collect();
        known.sort_unstable();
        let (trait_name, known) = (self.name, known.join(", "));
        let message = match stored {
            None => format!("a dyn {trait_name} needs a `$type`, one of: {known}"),
            Some(name) if self.names().contains_key(dotnet_class(name)) && name.contains(',') => format!(
                "unknown type `{name}` for trait {trait_name} (known: {known}); this looks like a .NET name, which \
                 loads with Settings::dotnet(true)"
            ),
            Some(name) => format!(
                "unknown type `{name}` for trait {trait_name} (known: {known}); if it was renamed, use \
                 Settings::alias or `old_names`, and to keep such objects, MaybeKnown"
            ),
        };
        Error::new(ErrorKind::UnknownType, message)
    }
}

/// `Weapon`, out of `Game.Weapon, Assembly-CSharp`.
fn dotnet_class(name: &str) -> &str {
    let class = name.split([',', '[']).next().unwrap_or(name);
    class.rsplit(['.', '+']).next().unwrap_or(class)
}

/// One error for each name that two implementations of a trait share.
pub(crate) fn duplicate_names() -> Vec<Error> {
    let mut errors = Vec::new();
    for &implementation in &registry::get().implementations {
        let table = (implementation.table)();
        for name in implementation.old_names().chain([implementation.name()]) {
            if table
                .names()
                .get(name)
                .is_some_and(|owners| owners.len() > 1 && std::ptr::eq(owners[0], implementation))
            {
                errors.push(table.duplicate(name));
            }
        }
    }
    errors
}

/// A dead `W`, if that is a `Weak<dyn Trait>` for a trait with any implementation.
pub(crate) fn dead_weak<W: 'static>() -> Option<W> {
    let mut slot = None;
    registry::get().implementations.iter().find_map(|implementation| {
        (implementation.dead)(&mut slot);
        slot.take()
    })
}
