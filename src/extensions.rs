//! The parts of [`Settings`](crate::Settings) that are too large to copy into every call.

use std::any::{Any, TypeId};
use std::sync::Arc;

use foldhash::HashMap;

#[derive(Clone, Default)]
pub(crate) struct Extensions {
    pub indent: Option<String>,
    /// From an old `$type` to the next name that it had.
    pub aliases: HashMap<String, String>,
    /// What higher layers add, by its own type and by the user's type that it is for.
    added: HashMap<(TypeId, TypeId), Arc<dyn Any + Send + Sync>>,
}

impl Extensions {
    /// The names that `old` has had since, in order.
    pub fn aliases_of<'a>(&'a self, old: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let next = |name: &str| self.aliases.get(name).map(String::as_str);
        std::iter::successors(next(old), move |name| next(name)).take(self.aliases.len())
    }

    pub fn get<A: Any>(&self, for_type: TypeId) -> Option<&A> {
        self.added.get(&(TypeId::of::<A>(), for_type))?.downcast_ref()
    }

    pub fn insert<A: Any + Send + Sync>(&mut self, for_type: TypeId, addition: A) {
        self.added.insert((TypeId::of::<A>(), for_type), Arc::new(addition));
    }

    /// Whether it has anything that could change how a marked type is read.
    pub fn affects_marked_types(&self) -> bool {
        !self.aliases.is_empty() || !self.added.is_empty()
    }

    pub fn all<A: Any>(&self) -> impl Iterator<Item = &A> {
        self.added.values().filter_map(|addition| addition.downcast_ref())
    }
}
