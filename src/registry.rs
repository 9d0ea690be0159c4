//! The program-wide list of marked types and trait implementations, which is gathered from every linked crate,
//! and to which calls may add.

use std::fmt::Display;
use std::ptr;
use std::sync::{OnceLock, PoisonError, RwLock};

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::value::MapDeserializer;

use crate::error::{Error, ErrorKind};
use crate::migrate::TypeInfo;
use crate::poly::Implementation;

/// A marked type. It goes straight to inventory, which typetag stands on, since that takes less time to compile.
pub struct LinkedType(pub &'static TypeInfo);

inventory::collect!(LinkedType);

/// For each `#[polymorphic]` impl, the macro implements this for a unit struct, under a name that is unique.
#[typetag::deserialize]
pub trait Registration {
    fn implementation(&self) -> &'static Implementation;
}

#[derive(Clone, Default)]
pub(crate) struct Registry {
    pub types: Vec<&'static TypeInfo>,
    /// Explicit aliases only.
    pub aliases: HashMap<&'static str, &'static TypeInfo>,
    pub implementations: Vec<&'static Implementation>,
    /// What typetag said about each registration that it would not give out.
    failures: Vec<String>,
}

impl Registry {
    fn indexed(mut self) -> Self {
        self.types.sort_by_key(|info| info.name());
        self.aliases = self.types.iter().filter_map(|&info| Some((info.alias()?, info))).collect();
        self
    }

    fn with(mut self, added: &[&'static Implementation]) -> Self {
        self.implementations.extend(added);
        for info in added.iter().filter_map(|implementation| (implementation.type_info)()) {
            if !self.types.iter().any(|known| ptr::eq(*known, info)) {
                self.types.push(info);
            }
        }
        self.indexed()
    }

    /// One error for each registration that is missing from the lists.
    pub fn errors(&self) -> impl Iterator<Item = Error> {
        self.failures.iter().map(|failure| {
            let message = format_args!(
                "a #[polymorphic] impl could not be registered ({failure}); check that its \
                 crate is linked only once"
            );
            Error::new(ErrorKind::UnknownType, message)
        })
    }
}

#[derive(Debug, thiserror::Error)]
enum LookupError {
    /// typetag lists its names only in this error.
    #[error("typetag does not know the name")]
    Unknown { known: &'static [&'static str] },
    #[error("{0}")]
    Other(String),
}

impl serde::de::Error for LookupError {
    fn custom<T: Display>(message: T) -> Self {
        Self::Other(message.to_string())
    }

    fn unknown_variant(_: &str, known: &'static [&'static str]) -> Self {
        Self::Unknown { known }
    }
}

fn look_up(name: &str) -> Result<Box<dyn Registration>, LookupError> {
    Deserialize::deserialize(MapDeserializer::new([(name, ())].into_iter()))
}

fn gather() -> Registry {
    let types = inventory::iter::<LinkedType>().map(|linked| linked.0).collect();
    let mut registry = Registry { types, ..Registry::default() };
    let names = match look_up("") {
        Err(LookupError::Unknown { known }) => known,
        other => {
            let cause = other.err().map_or("typetag listed no names".into(), |error| error.to_string());
            registry.failures.push(cause);
            &[]
        }
    };
    for name in names {
        match look_up(name) {
            Ok(registration) => registry.implementations.push(registration.implementation()),
            Err(error) => registry.failures.push(error.to_string()),
        }
    }
    registry.indexed()
}

/// What calls have added.
#[derive(Default)]
struct Additions {
    implementations: Vec<&'static Implementation>,
    /// The registry with all of them, once it has been asked for. Earlier ones may still be in use.
    registry: OnceLock<&'static Registry>,
}

static ADDITIONS: OnceLock<RwLock<Additions>> = OnceLock::new();

pub(crate) fn add(implementation: &'static Implementation) {
    let mut additions =
        ADDITIONS.get_or_init(RwLock::default).write().unwrap_or_else(PoisonError::into_inner);
    additions.implementations.push(implementation);
    additions.registry.take();
}

pub(crate) fn get() -> &'static Registry {
    static LINKED: OnceLock<Registry> = OnceLock::new();
    let linked = LINKED.get_or_init(gather);
    let Some(additions) = ADDITIONS.get() else { return linked };
    let additions = additions.read().unwrap_or_else(PoisonError::into_inner);
    additions.registry.get_or_init(|| Box::leak(Box::new(linked.clone().with(&additions.implementations))))
}
