//! The parts of [`Settings`](crate::Settings) that are too large to copy into every call.

use std::any::TypeId;
use std::sync::Arc;

use foldhash::HashMap;

use crate::custom::Registered;
use crate::migrate::AddedSteps;

#[derive(Clone, Default)]
pub(crate) struct Extensions {
    pub indent: Option<String>,
    /// From an old `$type` to the next name that it had.
    pub aliases: HashMap<String, String>,
    pub steps: HashMap<TypeId, AddedSteps>,
    pub customs: HashMap<TypeId, Arc<Registered>>,
    #[cfg(feature = "encryption")]
    pub key: Option<crate::file::SecretKey>,
}

impl Extensions {
    /// The names that `old` has had since, in order.
    pub fn aliases_of<'a>(&'a self, old: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let next = |name: &str| self.aliases.get(name).map(String::as_str);
        std::iter::successors(next(old), move |name| next(name)).take(self.aliases.len())
    }
}
