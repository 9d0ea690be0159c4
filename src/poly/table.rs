//! Which types implement which trait, and under what names.

use std::any::Any;
use std::sync::OnceLock;

use foldhash::HashMap;

use crate::envelope::Stamp;
use crate::error::{Error, ErrorKind, Result};
use crate::migrate::TypeInfo;
use crate::{registry, session};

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
    /// Reads a payload that is stored at a version.
    pub load: fn(u64, &mut dyn erased_serde::Deserializer<'_>) -> Result<Loaded, erased_serde::Error>,
    pub load_binary: fn(u64, &mut crate::binary::Reader<'_>) -> Result<Loaded>,
    /// Puts what was loaded into an `Option<Box<dyn Trait>>`.
    pub deliver: fn(Loaded, &mut dyn Any),
    /// Fills an `Option<Weak<dyn Trait>>` with a dead one.
    pub dead: fn(&mut dyn Any),
    pub stamps: OnceLock<Stamps>,
}

pub struct Stamps {
    /// For the type's own fields, its own payload, and a custom serializer's.
    texts: [String; 3],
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
    pub(super) fn stamp(&'static self, wrapped: bool, custom: bool) -> Result<&'static str> {
        let stamps = self.stamps.get_or_init(|| {
            let (name, version) = (self.name(), (self.type_info)().map_or(0, TypeInfo::version));
            let texts = [(version, false), (version, true), (0, true)]
                .map(|(version, wrapped)| Stamp::object_text(name, version, wrapped));
            Stamps { texts, duplicate: (self.table)().names().get(name).is_none_or(|known| known.len() != 1) }
        });
        if stamps.duplicate {
            return Err((self.table)().duplicate(self.name()));
        }
        Ok(&stamps.texts[if custom { 2 } else { usize::from(wrapped) }])
    }
}

/// The implementations of one `#[polymorphic]` trait.
pub struct TraitTable {
    name: &'static str,
    names: OnceLock<HashMap<&'static str, Vec<&'static Implementation>>>,
}

impl TraitTable {
    pub const fn new(name: &'static str) -> Self {
        Self { name, names: OnceLock::new() }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    pub(crate) fn implementations(&self) -> impl Iterator<Item = &'static Implementation> {
        let all = registry::get().implementations.iter().copied();
        all.filter(|implementation| std::ptr::eq((implementation.table)(), self))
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
    pub(super) fn find(&self, stored: &str) -> Result<Option<&'static Implementation>> {
        match self.exactly(stored)? {
            Some(found) => Ok(Some(found)),
            None => self.find_renamed(stored),
        }
    }

    fn find_renamed(&self, stored: &str) -> Result<Option<&'static Implementation>> {
        let extensions = session::extensions();
        let names = [stored].into_iter().chain(session::options().dotnet.then(|| dotnet_class(stored)));
        let mut candidates = names.flat_map(|name| {
            [name].into_iter().chain(extensions.iter().flat_map(move |all| all.aliases_of(name)))
        });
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
