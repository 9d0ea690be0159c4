//! Finding a field's [shape](super::shapes) from its type, so that type aliases work.
//!
//! `Rc<RefCell<T>>` is also an `Rc<T>`, and traits cannot prefer one impl to another. So the impls
//! come in tiers, and the caller asks for one or, in generated code, tries them in order.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet, LinkedList, VecDeque};
use std::marker::PhantomData;
use std::ops::Deref;
use std::rc::{self, Rc};
use std::sync::{self, Arc, Mutex, RwLock};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::cells::Cell;
use super::shapes::{Array, Either, Guarded, InBox, LoadOnly, Map, Optional, SaveOnly, Seq, Strong, Weakly};
use super::target::{Boxed, Fixed, InCell};
use crate::codec::{Direct, Native, Plain, PlainEntries, StdMap};
use crate::migrate::Marked;

/// Pointers to cells, and to whatever is known not to be one. `L` is the shape of a pointee that
/// holds no pointers itself.
pub struct Cells<L = Plain>(PhantomData<L>);
/// Pointers to anything, taken as immutable.
pub struct Values<L = Plain>(PhantomData<L>);
/// Pointers to anything that loads as a `Box`.
pub struct Boxes<L = Plain>(PhantomData<L>);

/// The leaf shape, or the tier, `Self` can handle a `T`.
pub trait Accepts<T: ?Sized> {}

impl<T: Native> Accepts<T> for Direct {}
impl<T: Serialize + ?Sized> Accepts<T> for Plain where Box<T>: DeserializeOwned {}
impl<T: Serialize + ?Sized> Accepts<T> for SaveOnly {}
impl<T: ?Sized> Accepts<T> for LoadOnly where Box<T>: DeserializeOwned {}
impl<L: Accepts<T>, T> Accepts<T> for Cells<L> {}
impl<L: Accepts<T>, T> Accepts<T> for Values<L> {}
impl<L: Accepts<T>, T> Accepts<T> for Boxes<L> {}

/// `Self` holds pointers, and has the shape `M`.
#[diagnostic::on_unimplemented(
    message = "this adapter cannot reach the pointers in `{Self}`",
    note = "`graph::cell` is for pointers to a RefCell, Mutex or RwLock, and `graph::shared` for the others",
    note = "the pointee must implement Serialize and Deserialize"
)]
pub trait Infer<Tier, M> {}

/// A pointer to `Self` has the target `K`.
pub trait Pointee<Tier, K> {}

/// `str`, slices, and the `dyn` types of `#[polymorphic]` traits.
pub trait Unsized {}

impl Unsized for str {}
impl<T> Unsized for [T] {}

macro_rules! leaves {
    ($($leaf:ident)*) => {$(
        impl<C: Cell> Pointee<Cells<$leaf>, InCell<$leaf>> for C where $leaf: Accepts<C::Inner> {}
        impl<T: Marked> Pointee<Cells<$leaf>, Fixed<$leaf>> for T where $leaf: Accepts<T> {}
        impl<T: Unsized + ?Sized> Pointee<Cells<$leaf>, Boxed<$leaf>> for T where $leaf: Accepts<T> {}
        impl<T> Pointee<Values<$leaf>, Fixed<$leaf>> for T where $leaf: Accepts<T> {}
        impl<T: Unsized + ?Sized> Pointee<Values<$leaf>, Boxed<$leaf>> for T where $leaf: Accepts<T> {}
        impl<T: ?Sized> Pointee<Boxes<$leaf>, Boxed<$leaf>> for T where $leaf: Accepts<T> {}
    )*};
}

leaves!(Plain SaveOnly LoadOnly);

impl<C: Cell> Pointee<Cells<Direct>, InCell<Direct>> for C where Direct: Accepts<C::Inner> {}
impl<T: Marked> Pointee<Cells<Direct>, Fixed<Direct>> for T where Direct: Accepts<T> {}

/// Every shape that leads to a pointer.
pub trait Wired {}

macro_rules! wired {
    ($($shape:ty: $($part:ident)*;)*) => {$(impl<$($part),*> Wired for $shape {})*};
}

wired! {
    Optional<M>: M; InBox<M>: M; Guarded<M>: M; Seq<M>: M; Array<M>: M; Strong<M>: M; Weakly<M>: M;
    Map<K, V>: K V; Either<T, E>: T E; (A,): A; (A, B): A B; (A, B, C): A B C; (A, B, C, D): A B C D;
}

impl<L, C: Cell<Inner: Infer<Cells<L>, M>>, M: Wired> Pointee<Cells<L>, InCell<M>> for C {}
impl<L, T: Infer<Values<L>, M>, M: Wired> Pointee<Values<L>, Fixed<M>> for T {}
impl<L, T: Infer<Cells<L>, M>, M> Pointee<Cells<L>, Boxed<Seq<M>>> for [T] {}
impl<L, T: Infer<Values<L>, M>, M> Pointee<Values<L>, Boxed<Seq<M>>> for [T] {}
impl<L, T: Infer<Cells<L>, M>, M> Pointee<Cells<L>, Fixed<Seq<M>>> for Vec<T> {}

/// One part of a container: it holds pointers, or is plain data.
pub trait Part<Tier, M> {}

impl<Tier: Accepts<T>, T> Part<Tier, Plain> for T {}
impl<Tier, T: Infer<Tier, M>, M: Wired> Part<Tier, M> for T {}

macro_rules! pointers {
    ($($pointer:ty => $shape:ident,)*) => {$(
        impl<Tier, T: Pointee<Tier, K> + ?Sized, K> Infer<Tier, $shape<K>> for $pointer {}
    )*};
}

pointers! { Rc<T> => Strong, Arc<T> => Strong, rc::Weak<T> => Weakly, sync::Weak<T> => Weakly, }

macro_rules! containers {
    ($([$($generics:tt)*] $container:ty => $shape:ident,)*) => {$(
        impl<Tier, T: Infer<Tier, M>, M, $($generics)*> Infer<Tier, $shape<M>> for $container {}
    )*};
}

containers! {
    [] Option<T> => Optional, [] Box<T> => InBox, [const N: usize] [T; N] => Array,
    [] RefCell<T> => Guarded, [] Mutex<T> => Guarded, [] RwLock<T> => Guarded,
    [] Vec<T> => Seq, [] VecDeque<T> => Seq, [] LinkedList<T> => Seq, [] Box<[T]> => Seq,
    [] BinaryHeap<T> => Seq, [] BTreeSet<T> => Seq, [S] HashSet<T, S> => Seq,
}

#[cfg(feature = "parking_lot")]
containers! { [] parking_lot::Mutex<T> => Guarded, [] parking_lot::RwLock<T> => Guarded, }

/// At least one part must hold pointers. Each impl is for one choice of the first that does.
macro_rules! several {
    ($([$($generics:tt)*] $container:ty => $shape:ty where [$($plain:ident)*] $first:ident [$($rest:ident $part:ident)*];)*) => {$(
        impl<Tier: Sized $(+ Accepts<$plain>)*, $($plain,)* $first: Infer<Tier, M>, M: Wired, $($rest: Part<Tier, $part>, $part,)* $($generics)*>
            Infer<Tier, $shape> for $container {}
    )*};
}

several! {
    [S] HashMap<A, B, S> => Map<M, N> where [] A [B N];
    [S] HashMap<A, B, S> => Map<Plain, M> where [A] B [];
    [] BTreeMap<A, B> => Map<M, N> where [] A [B N];
    [] BTreeMap<A, B> => Map<Plain, M> where [A] B [];
    [] Result<A, B> => Either<M, N> where [] A [B N];
    [] Result<A, B> => Either<Plain, M> where [A] B [];
    [] (A,) => (M,) where [] A [];
    [] (A, B) => (M, N) where [] A [B N];
    [] (A, B) => (Plain, M) where [A] B [];
    [] (A, B, C) => (M, N, O) where [] A [B N C O];
    [] (A, B, C) => (Plain, M, O) where [A] B [C O];
    [] (A, B, C) => (Plain, Plain, M) where [A B] C [];
    [] (A, B, C, D) => (M, N, O, P) where [] A [B N C O D P];
    [] (A, B, C, D) => (Plain, M, O, P) where [A] B [C O D P];
    [] (A, B, C, D) => (Plain, Plain, M, P) where [A B] C [D P];
    [] (A, B, C, D) => (Plain, Plain, Plain, M) where [A B C] D [];
}

/// Generated code calls `Pick::<T, L>::NEW.shape()`, where `L` is the leaf for a pointee that goes only one way.
///
/// Unless `T` is `Native`, method lookup goes on to the `Tiers`. Their references are made here, since each
/// one in generated code would add to the user's build time.
pub struct Pick<'a, T: ?Sized, L>(PhantomData<&'a Tiers<T, L>>);

impl<T: ?Sized, L> Pick<'_, T, L> {
    pub const NEW: Self = Self(PhantomData);
}

impl<T: Native, L> Pick<'_, T, L> {
    #[inline]
    pub fn shape(self) -> Direct {
        Direct
    }
}

impl<'a, T: ?Sized, L> Deref for Pick<'a, T, L> {
    type Target = &'a &'a &'a &'a &'a &'a &'a &'a &'a Tiers<T, L>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &&&&&&&&&&Tiers(PhantomData)
    }
}

/// Method lookup strips one `&` at a time, and so takes the first tier that fits.
pub struct Tiers<T: ?Sized, L>(PhantomData<(L, T)>);

macro_rules! tiers {
    ($($trait:ident: $tier:ty, for $receiver:ty;)*) => {$(
        pub trait $trait<M: Default> {
            #[inline]
            fn shape(&self) -> M {
                M::default()
            }
        }

        impl<T: Infer<$tier, M> + ?Sized, L, M: Default> $trait<M> for $receiver {}
    )*};
}

tiers! {
    PickDirectCells: Cells<Direct>, for &&&&&&&&Tiers<T, L>;
    PickCells: Cells, for &&&&&&&Tiers<T, L>;
    PickValues: Values, for &&&&&&Tiers<T, L>;
    PickBoxes: Boxes, for &&&&&Tiers<T, L>;
    PickOneWayCells: Cells<L>, for &&&&Tiers<T, L>;
    PickOneWayValues: Values<L>, for &&&Tiers<T, L>;
    PickOneWayBoxes: Boxes<L>, for &&Tiers<T, L>;
}

pub trait PickPlainEntries {
    #[inline]
    fn shape(&self) -> PlainEntries {
        PlainEntries
    }
}

impl<'de, T: StdMap<Key: Deserialize<'de>, Value: Deserialize<'de>>, L> PickPlainEntries for &Tiers<T, L> {}

pub trait PickPlain {
    #[inline]
    fn shape(&self) -> Plain {
        Plain
    }
}

impl<T: ?Sized, L> PickPlain for Tiers<T, L> {}

/// A type that is spelled `Rc`, `Arc` or `Weak`. Generated code calls `(&&Spelled::<T>::NEW).origin()` to
/// learn whether it is one of std's pointers, or a type of the user's that only has the name.
pub struct Spelled<T: ?Sized>(PhantomData<T>);

impl<T: ?Sized> Spelled<T> {
    pub const NEW: Self = Self(PhantomData);
}

pub struct StdPointer;
pub struct OtherType;

pub trait IsStdPointer {
    #[inline]
    fn origin(&self) -> StdPointer {
        StdPointer
    }
}

impl<T: ?Sized> IsStdPointer for &Spelled<Rc<T>> {}
impl<T: ?Sized> IsStdPointer for &Spelled<Arc<T>> {}
impl<T: ?Sized> IsStdPointer for &Spelled<rc::Weak<T>> {}
impl<T: ?Sized> IsStdPointer for &Spelled<sync::Weak<T>> {}

pub trait IsOtherType {
    #[inline]
    fn origin(&self) -> OtherType {
        OtherType
    }
}

impl<T: ?Sized> IsOtherType for Spelled<T> {}

/// A shape that will do for a type that is spelled as a pointer. With serde's `rc` feature on,
/// [`Plain`] would silently copy.
#[diagnostic::on_unimplemented(
    message = "scylla_ser cannot keep the identity of this pointer",
    note = "it must be std's Rc, Arc or Weak, to a type that implements Serialize and Deserialize",
    note = "for a pointer type of your own, implement `scylla_ser::graph::SharedPointer`; to leave the field out, use #[serde(skip)]"
)]
pub trait KeepsIdentity<Origin> {}

#[diagnostic::do_not_recommend]
impl<K> KeepsIdentity<StdPointer> for Strong<K> {}
#[diagnostic::do_not_recommend]
impl<K> KeepsIdentity<StdPointer> for Weakly<K> {}
#[diagnostic::do_not_recommend]
impl<M> KeepsIdentity<OtherType> for M {}

/// A shape that will do for a type with such a type among its parameters.
#[diagnostic::on_unimplemented(
    message = "scylla_ser cannot reach the pointer inside this type, so it would lose its identity",
    note = "wrap the pointer in `graph::Shared` or `graph::SharedCell`, or give the field #[serde(with)] or #[serde(skip)]"
)]
pub trait ReachesPointers<Origin> {}

#[diagnostic::do_not_recommend]
impl<M: Wired> ReachesPointers<StdPointer> for M {}
#[diagnostic::do_not_recommend]
impl<M> ReachesPointers<OtherType> for M {}

#[inline]
pub fn must_reach_pointers<O, M: ReachesPointers<O>>(_: O, shape: M) -> M {
    shape
}

#[inline]
pub fn must_keep_identity<O, M: KeepsIdentity<O>>(_: O, shape: M) -> M {
    shape
}
