//! Which types implement which trait, and under what names.

use std::any::Any;
use std::ptr;
use std::sync::{OnceLock, PoisonError, RwLock};

use foldhash::HashMap;

use crate::dotnet::TypeName;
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

/// By [`Form`].
pub struct Stamps([Stamp<'static>; 3]);

impl Implementation {
    pub(crate) fn name(&self) -> &'static str {
        self.given_name.or_else(|| Some((self.type_info)()?.name())).unwrap_or(self.bare_name)
    }

    pub(crate) fn old_names(&self) -> impl Iterator<Item = &'static str> {
        let of_type =
            (self.type_info)().filter(|_| self.given_name.is_none()).map_or(&[][..], TypeInfo::old_names);
        self.old_names.iter().chain(of_type).copied()
    }

    fn all_names(&self) -> impl Iterator<Item = &'static str> {
        self.old_names().chain([self.name()])
    }

    #[inline]
    pub(super) fn stamp(&'static self, form: Form) -> Result<&'static Stamp<'static>> {
        let stamps = self.stamps.get().map_or_else(|| self.make_stamps(), Ok)?;
        Ok(&stamps.0[form as usize])
    }

    /// Refuses a type that a load would not find by its name.
    #[cold]
    fn make_stamps(&'static self) -> Result<&'static Stamps> {
        let (table, name) = ((self.table)(), self.name());
        if !table.exactly(name)?.is_some_and(|found| ptr::eq(found, self)) {
            let message = format_args!(
                "{} is not registered for trait {}, so it would not load; {REGISTER}",
                self.rust_name, table.name
            );
            return Err(Error::new(ErrorKind::UnknownType, message));
        }
        let version = (self.type_info)().map_or(0, TypeInfo::version).into();
        let forms = [(version, false), (version, true), (0, true)];
        let stamps = forms.map(|(version, wraps)| Stamp { name, version, wraps, is_object: true });
        Ok(self.stamps.get_or_init(|| Stamps(stamps)))
    }
}

const REGISTER: &str = "if the linker dropped its impl, as it may on the web, call poly::register for it";

/// Implementations, each of which keeps its place.
#[derive(Clone, Default)]
struct List {
    all: Vec<&'static Implementation>,
    by_name: HashMap<&'static str, Vec<&'static Implementation>>,
}

impl List {
    fn add(&mut self, implementation: &'static Implementation) {
        self.all.push(implementation);
        for name in implementation.all_names() {
            let owners = self.by_name.entry(name).or_default();
            if !owners.last().is_some_and(|last| ptr::eq(*last, implementation)) {
                owners.push(implementation);
            }
        }
    }

    fn place_of(&self, implementation: &Implementation) -> Option<usize> {
        self.all.iter().position(|known| ptr::eq(*known, implementation))
    }
}

/// Gives an implementation of the library's own. Only a program that uses its trait links it.
pub type BuiltIn = fn() -> &'static Implementation;

/// The implementations of one `#[polymorphic]` trait.
pub struct TraitTable {
    name: &'static str,
    built_in: &'static [BuiltIn],
    /// Those that the linker gathered, and the built-in ones. Most programs have no others, and so take no lock.
    linked: OnceLock<List>,
    /// Those, and then the ones that calls have added.
    extended: OnceLock<RwLock<List>>,
}

impl TraitTable {
    pub const fn new(name: &'static str, built_in: &'static [BuiltIn]) -> Self {
        Self { name, built_in, linked: OnceLock::new(), extended: OnceLock::new() }
    }

    pub(crate) fn name(&self) -> &'static str {
        self.name
    }

    #[inline]
    fn linked(&self) -> &List {
        self.linked.get_or_init(|| {
            let (mut list, all) = (List::default(), &registry::get().implementations);
            all.iter().filter(|found| ptr::eq((found.table)(), self)).for_each(|found| list.add(found));
            self.built_in.iter().for_each(|built_in| list.add(built_in()));
            list
        })
    }

    #[inline]
    fn with_list<R>(&self, read: impl FnOnce(&List) -> R) -> R {
        match self.extended.get() {
            None => read(self.linked()),
            Some(extended) => read(&extended.read().unwrap_or_else(PoisonError::into_inner)),
        }
    }

    pub(crate) fn all(&self) -> Vec<&'static Implementation> {
        self.with_list(|list| list.all.clone())
    }

    #[inline]
    pub(super) fn at(&self, place: usize) -> Option<&'static Implementation> {
        self.linked().all.get(place).copied().or_else(|| self.with_list(|list| list.all.get(place).copied()))
    }

    pub(super) fn place_of(&self, implementation: &Implementation) -> Option<usize> {
        self.with_list(|list| list.place_of(implementation))
    }

    #[inline]
    pub(super) fn address(&self) -> usize {
        ptr::from_ref(self).addr()
    }

    /// Adds an implementation, unless it is there already or another has one of its names.
    pub(super) fn register(&self, implementation: &'static Implementation) -> Result<()> {
        if self.linked().place_of(implementation).is_some() {
            return Ok(());
        }
        let extended = self.extended.get_or_init(|| RwLock::new(self.linked().clone()));
        let mut list = extended.write().unwrap_or_else(PoisonError::into_inner);
        if list.place_of(implementation).is_some() {
            return Ok(());
        }
        if let Some((name, owners)) =
            implementation.all_names().find_map(|name| list.by_name.get_key_value(name))
        {
            return Err(self.duplicate(name, &[owners[0], implementation]));
        }
        list.add(implementation);
        registry::add(implementation);
        Ok(())
    }

    #[cold]
    fn duplicate(&self, name: &str, owners: &[&Implementation]) -> Error {
        let owners: Vec<_> = owners.iter().map(|owner| owner.rust_name).collect();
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
        self.with_list(|list| match list.by_name.get(name).map(Vec::as_slice) {
            None => Ok(None),
            Some([only]) => Ok(Some(*only)),
            Some(owners) => Err(self.duplicate(name, owners)),
        })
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
        session.meanings_of(stored).find_map(|name| self.exactly(name).transpose()).transpose()
    }

    /// Whether a name is that of a .NET class which has an implementation's.
    fn knows_class_of(&self, stored: &str) -> bool {
        let name = TypeName::of(stored);
        name.is_qualified() && name.class().is_some_and(|class| !matches!(self.exactly(class), Ok(None)))
    }

    #[cold]
    pub(super) fn unknown(&self, stored: Option<&str>) -> Error {
        let mut known: Vec<_> = self.all().into_iter().map(Implementation::name).collect();
        known.sort_unstable();
        let (trait_name, known) = (self.name, known.join(", "));
        let message = match stored {
            None => format!("a dyn {trait_name} needs a `$type`, one of: {known}"),
            Some(name) if self.knows_class_of(name) => {
                format!(
                    "unknown type `{name}` for trait {trait_name} (known: {known}); this looks like a .NET name, which \
                 loads with Settings::dotnet(true)"
                )
            }
            Some(name) => format!(
                "unknown type `{name}` for trait {trait_name} (known: {known}); if it was renamed, use \
                 Settings::alias or `old_names`, and to keep such objects, MaybeKnown; {REGISTER}"
            ),
        };
        Error::new(ErrorKind::UnknownType, message)
    }
}

/// One error for each name that two implementations of a trait share.
pub(crate) fn duplicate_names() -> Vec<Error> {
    let mut errors = Vec::new();
    for &implementation in &registry::get().implementations {
        let table = (implementation.table)();
        table.with_list(|list| {
            for (name, owners) in
                implementation.all_names().filter_map(|name| list.by_name.get_key_value(name))
            {
                if owners.len() > 1 && ptr::eq(owners[0], implementation) {
                    errors.push(table.duplicate(name, owners));
                }
            }
        });
    }
    errors
}

/// A dead `W`, if that is a `Weak<dyn Trait>` for a trait with any implementation.
pub(crate) fn dead_weak<W: 'static>() -> Option<W> {
    let mut slot = None;
    let linked = registry::get().implementations.iter().copied();
    linked.chain([super::bag::BUILT_IN[0]()]).find_map(|implementation| {
        (implementation.dead)(&mut slot);
        slot.take()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    static TABLE: TraitTable = TraitTable::new("Item", &[]);

    /// An implementation that the linker has not gathered.
    const fn dropped(name: &'static str, old_names: &'static [&'static str]) -> Implementation {
        Implementation {
            table: || &TABLE,
            rust_name: name,
            given_name: None,
            bare_name: name,
            old_names,
            type_info: || None,
            read: |_| Ok(Box::new(())),
            trace: |_| {},
            deliver: |_, _| {},
            dead: |_| {},
            stamps: OnceLock::new(),
        }
    }

    #[test]
    fn a_type_that_was_not_linked_is_refused_until_it_is_registered() {
        static WAND: Implementation = dropped("Wand", &[]);
        static STAFF: Implementation = dropped("Staff", &["Wand"]);
        assert!(WAND.stamp(Form::Fields).is_err_and(|error| error.message().contains("poly::register")));
        TABLE.register(&WAND).and(TABLE.register(&WAND)).unwrap();
        assert!(WAND.stamp(Form::Fields).is_ok() && TABLE.at(0).is_some_and(|found| ptr::eq(found, &WAND)));
        assert!(TABLE.register(&STAFF).unwrap_err().message().contains("duplicate name `Wand`"));
        assert_eq!(TABLE.all().len(), 1);
    }
}
