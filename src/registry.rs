//! The program-wide list of marked types and trait implementations, which typetag gathers from
//! every linked crate.

use std::fmt::{self, Display};
use std::sync::OnceLock;

use foldhash::HashMap;
use serde::Deserialize;
use serde::de::value::MapDeserializer;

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

pub(crate) struct Registry {
    pub types: Vec<&'static TypeInfo>,
    /// Explicit aliases only.
    pub aliases: HashMap<&'static str, &'static TypeInfo>,
    pub implementations: Vec<&'static Implementation>,
}

/// typetag lists its names only in the error for an unknown one.
#[derive(Debug, thiserror::Error)]
struct KnownNames(&'static [&'static str]);

impl Display for KnownNames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expected one of {:?}", self.0)
    }
}

impl serde::de::Error for KnownNames {
    fn custom<T: Display>(_: T) -> Self {
        Self(&[])
    }

    fn unknown_variant(_: &str, known: &'static [&'static str]) -> Self {
        Self(known)
    }
}

fn look_up(name: &str) -> Result<Box<dyn Registration>, KnownNames> {
    Deserialize::deserialize(MapDeserializer::new([(name, ())].into_iter()))
}

pub(crate) fn get() -> &'static Registry {
    static REGISTRY: OnceLock<Registry> = OnceLock::new();
    REGISTRY.get_or_init(|| {
        let (mut types, mut implementations) = (Vec::new(), Vec::new());
        let names = look_up("").err().map_or(&[][..], |known| known.0);
        for registration in names.iter().flat_map(|name| look_up(name)) {
            match registration.entry() {
                Entry::Type(info) => types.push(info),
                Entry::Implementation(implementation) => implementations.push(implementation),
            }
        }
        types.sort_by_key(|info| info.name());
        let aliases = types.iter().filter_map(|&info| Some((info.alias()?, info))).collect();
        Registry { types, aliases, implementations }
    })
}
