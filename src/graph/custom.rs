//! Pointer types that are not std's.

use std::any::Any;

use serde::de::DeserializeOwned;
use serde::{Deserializer, Serialize, Serializer};

use super::loader::Loader;
use super::saver::Saver;
use super::shapes::Strong;
use super::target::Target;
use crate::codec::{Get, Put};
use crate::error::Result;
use crate::read::{Load, Reader};
use crate::session::{Links, Session};
use crate::write::{self, Writer};

/// A shared pointer of your own. Call [`ReferenceTable::serialize`] and
/// [`ReferenceTable::deserialize`] from its serde impls, and it keeps its identity as `Rc` does.
///
/// ```
/// use std::cell::RefCell;
/// use std::rc::Rc;
/// use scylla_ser::graph::{ReferenceTable, SharedPointer};
/// use serde::{Deserialize, Deserializer, Serialize, Serializer};
///
/// #[derive(Clone)]
/// struct Counter(Rc<RefCell<u32>>);
///
/// impl SharedPointer for Counter {
///     type Pointee = u32;
///
///     fn new(count: u32) -> Self {
///         Self(Rc::new(RefCell::new(count)))
///     }
///
///     fn address(&self) -> usize {
///         Rc::as_ptr(&self.0).addr()
///     }
///
///     fn with<R>(&self, read: impl FnOnce(&u32) -> R) -> R {
///         read(&self.0.borrow())
///     }
/// }
///
/// impl Serialize for Counter {
///     fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
///         ReferenceTable::serialize(self, serializer)
///     }
/// }
///
/// impl<'de> Deserialize<'de> for Counter {
///     fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
///         ReferenceTable::deserialize(deserializer)
///     }
/// }
///
/// let counter = Counter::new(7);
/// let json = scylla_ser::to_json(&[counter.clone(), counter])?;
/// assert_eq!(json, r#"[{"$id":1,"$value":7},{"$ref":1}]"#);
/// let [a, b]: [Counter; 2] = scylla_ser::from_json(&json)?;
/// assert!(Rc::ptr_eq(&a.0, &b.0));
/// # Ok::<(), scylla_ser::Error>(())
/// ```
pub trait SharedPointer: Clone + 'static {
    /// What it points to.
    type Pointee: Serialize + DeserializeOwned + 'static;

    /// Whether [`SharedPointer::swap`] is implemented. Only then can the pointer be on a cycle.
    const MUTABLE: bool = false;

    /// A new pointer.
    fn new(pointee: Self::Pointee) -> Self;

    /// The same for all clones, and different from that of any other live pointee.
    fn address(&self) -> usize;

    /// Lends the pointee to `read`.
    fn with<R>(&self, read: impl FnOnce(&Self::Pointee) -> R) -> R;

    /// Swaps the pointee with `other` for all clones, and returns whether it could.
    fn swap(&self, other: &mut Self::Pointee) -> bool {
        let _ = other;
        false
    }
}

struct Custom;

impl<P: SharedPointer> Target<P> for Custom {
    type Content = P::Pointee;
    type Weak = ();
    const CELL: bool = P::MUTABLE;

    fn address(pointer: &P) -> usize {
        pointer.address()
    }

    fn put(pointer: &P, writer: &mut Writer) -> Result<()> {
        pointer.with(|pointee| pointee.serialize(writer))
    }

    fn get(reader: &mut Reader<'_, '_>) -> Result<P::Pointee> {
        serde::Deserialize::deserialize(reader.source())
    }

    fn reserve(pointer: &P) -> Box<dyn Any> {
        Box::new(pointer.clone())
    }

    fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<P::Pointee, D::Error> {
        serde::Deserialize::deserialize(deserializer)
    }

    fn wrap(content: P::Pointee) -> P {
        P::new(content)
    }

    fn swap(pointer: &P, content: &mut P::Pointee) -> bool {
        pointer.swap(content)
    }

    fn downgrade(_: &P) {}

    fn weak_count(_: &P) -> usize {
        0
    }

    fn dead() -> Option<()> {
        None
    }
}

/// The table of pointees that the running save or load keeps, for hand-written serde impls and
/// custom serializers.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ReferenceTable;

impl ReferenceTable {
    /// Writes the pointee with an `$id` the first time, and a `$ref` after that.
    pub fn serialize<P: SharedPointer, S: Serializer>(pointer: &P, serializer: S) -> Result<S::Ok, S::Error> {
        write::serialize(serializer, |writer| Strong::<Custom>::put(pointer, writer))
    }

    /// Reads what [`ReferenceTable::serialize`] wrote, in any order.
    pub fn deserialize<'de, P: SharedPointer, D: Deserializer<'de>>(deserializer: D) -> Result<P, D::Error> {
        Strong::<Custom>::load(deserializer)
    }

    /// The running call's table. `None` under another format, outside any [`Scope`](super::Scope).
    pub fn current() -> Option<Self> {
        let is_tracked = |session: &Session| session.links == Links::Tracked;
        let is_saving = write::running().is_some_and(|session| is_tracked(&session));
        (is_saving || Load::running().is_some_and(|load| is_tracked(&load.session))).then_some(Self)
    }

    /// How many pointees the call has met.
    pub fn count(self) -> usize {
        match (write::running(), Load::running()) {
            (Some(session), _) => session.graph::<Saver>().len(),
            (None, Some(load)) if load.session.has_graph() => load.session.graph::<Loader>().met,
            (None, _) => 0,
        }
    }

    /// When saving: the id of the pointee at this address, if it has been met.
    pub fn id_of(self, address: usize) -> Option<u64> {
        let session = write::running().filter(|session| session.links == Links::Tracked)?;
        session.graph::<Saver>().id_of(address).map(u64::from)
    }
}
