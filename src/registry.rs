//! The program-wide list of marked types and trait implementations, which typetag gathers from
//! every linked crate.

use std::fmt::Display;
use std::sync::OnceLock;

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::value::MapDeserializer;

use crate::error::{Error, ErrorKind};
use crate::migrate::TypeInfo;
use crate::poly::Implementation;

pub enum Entry {
    Type(&'static TypeInfo),
    Implementation(&'static Implementation),
}

/// The macros implement this for a unit struct of their own, under a name that is unique.
#[typetag::deserialize]
pub trait Registration {
    fn entry(&self) -> Entry;
}

#[derive(Default)]
pub(crate) struct Registry {
    pub types: Vec<&'static TypeInfo>,
    /// Explicit aliases only.
    pub aliases: HashMap<&'static str, &'static TypeInfo>,
    pub implementations: Vec<&'static Implementation>,
    /// What typetag said about each registration that it would not give out.
    failures: Vec<String>,
}

impl Registry {
    /// One error for each registration that is missing from the lists.
    pub fn errors(&self) -> impl Iterator<Item = Error> {
        self.failures.iter().map(|failure| {
            let message = format_args!(
                "a marked type or #[polymorphic] impl could not be registered ({failure}); check that its \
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
    let mut registry = Registry::default();
    let names = match look_up("") {
        Err(LookupError::Unknown { known }) => known,
        other => {
            let cause = other.err().map_or("typetag listed no names".into(), |error| error.to_string());
            registry.failures.push(cause);
            &[]
        }
    };
    for name in names {
        match look_up(name).map(|registration| registration.entry()) {
            Ok(Entry::Type(info)) => registry.types.push(info),
            Ok(Entry::Implementation(implementation)) => registry.implementations.push(implementation),
            Err(error) => registry.failures.push(error.to_string()),
        }
    }
    registry.types.sort_by_key(|info| info.name());
    registry.aliases = registry.types.iter().filter_map(|&info| Some((info.alias()?, info))).collect();
    registry
}

pub(crate) fn get() -> &'static Registry {
    static REGISTRY: OnceLock<Registry> = OnceLock::new();
    REGISTRY.get_or_init(gather)
}
