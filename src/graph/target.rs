//! The kinds of thing that a pointer can lead to, behind one trait.

use std::any::{Any, TypeId, type_name};
use std::cell::RefCell;
use std::ops::Deref;
use std::rc::{self, Rc};
use std::sync::{self, Arc, Mutex, RwLock, TryLockError, TryLockResult};

use serde::{Deserializer, Serialize};

use super::shapes::{Load, Save, Saving};
use super::{planned, relink, saver};
use crate::error::{Error, Result};
use crate::filler::Filler;
use crate::value::Value;

/// `Rc` or `Arc`.
pub trait Pointer: Clone + Deref + 'static {
    type Weak: Clone + 'static;

    fn downgrade(&self) -> Self::Weak;
    fn upgrade(weak: &Self::Weak) -> Option<Self>;
    fn weak_count(&self) -> usize;
}

pub trait WeakPointer: Sized {
    type Strong: Pointer<Weak = Self>;
}

pub trait SizedPointer: Pointer<Target: Sized> {
    fn new(pointee: Self::Target) -> Self;
    fn new_cyclic(build: impl FnOnce(&Self::Weak) -> Self::Target) -> Self;
    fn dead() -> Self::Weak;
    fn erase(self) -> Erased;
    fn recover(erased: &Erased) -> Option<Self>;
}

/// Any pointer. A sized `Rc` is one already, so the tables allocate nothing for it.
pub type Erased = Rc<dyn Any>;

macro_rules! pointers {
    ($($pointer:ident $module:ident, |$this:ident| $erase:expr, |$erased:ident| $recover:expr;)*) => {$(
        impl<T: ?Sized + 'static> Pointer for $pointer<T> {
            type Weak = $module::Weak<T>;

            #[inline]
            fn downgrade(&self) -> Self::Weak {
                Self::downgrade(self)
            }

            #[inline]
            fn upgrade(weak: &Self::Weak) -> Option<Self> {
                weak.upgrade()
            }

            fn weak_count(&self) -> usize {
                Self::weak_count(self)
            }
        }

        impl<T: ?Sized + 'static> WeakPointer for $module::Weak<T> {
            type Strong = $pointer<T>;
        }

        impl<T: 'static> SizedPointer for $pointer<T> {
            #[inline]
            fn new(pointee: T) -> Self {
                Self::new(pointee)
            }

            fn new_cyclic(build: impl FnOnce(&Self::Weak) -> T) -> Self {
                Self::new_cyclic(build)
            }

            fn dead() -> Self::Weak {
                $module::Weak::new()
            }

            #[inline]
            fn erase(self) -> Erased {
                let $this = self;
                $erase
            }

            #[inline]
            fn recover($erased: &Erased) -> Option<Self> {
                $recover
            }
        }
    )*};
}

pointers! {
    Rc rc, |this| this, |erased| Rc::clone(erased).downcast().ok();
    Arc sync, |this| Rc::new(this), |erased| erased.downcast_ref().cloned();
}

/// `RefCell`, `Mutex` or `RwLock`.
pub trait Cell {
    type Inner;
    /// Whether another thread may hold it.
    const LOCKS: bool;

    fn new(inner: Self::Inner) -> Self;
    fn read(&self) -> Result<impl Deref<Target = Self::Inner>>;
    /// Does nothing if the cell is in use.
    fn update<R>(&self, change: impl FnOnce(&mut Self::Inner) -> R) -> Option<R>;
}

impl<T> Cell for RefCell<T> {
    type Inner = T;
    const LOCKS: bool = false;

    #[inline]
    fn new(inner: T) -> Self {
        Self::new(inner)
    }

    #[inline]
    fn read(&self) -> Result<impl Deref<Target = T>> {
        self.try_borrow()
            .map_err(|_| Error::reference("a RefCell is mutably borrowed; drop the borrow before saving"))
    }

    #[inline]
    fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> Option<R> {
        Some(change(&mut *self.try_borrow_mut().ok()?))
    }
}

/// Never blocks for good: the holder may be this thread, or be waiting for a lock that we hold.
fn acquire<G>(mut attempt: impl FnMut() -> TryLockResult<G>) -> Result<G> {
    for tries in 0.. {
        match attempt() {
            Ok(guard) => return Ok(guard),
            Err(TryLockError::WouldBlock) => saver::wait_for_lock(tries)?,
            Err(TryLockError::Poisoned(_)) => break,
        }
    }
    Err(Error::reference(
        "a lock is poisoned, so its value may be half changed; call clear_poison to save it anyway",
    ))
}

macro_rules! locks {
    ($($lock:ident: $read:ident, $write:ident;)*) => {$(
        impl<T> Cell for $lock<T> {
            type Inner = T;
            const LOCKS: bool = true;

            fn new(inner: T) -> Self {
                Self::new(inner)
            }

            fn read(&self) -> Result<impl Deref<Target = T>> {
                acquire(|| self.$read())
            }

            fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> Option<R> {
                Some(change(&mut *self.$write().ok()?))
            }
        }
    )*};
}

locks! {
    Mutex: try_lock, try_lock;
    RwLock: try_read, try_write;
}

/// Something to do with a pointee while it is borrowed.
pub trait WithPointee {
    type Output;

    fn call<T: Serialize + ?Sized>(self, pointee: &T) -> Self::Output;
}

/// How the pointer `P` is taken apart and put together.
pub trait Target<P: Clone + 'static>: Sized + 'static {
    /// What is loaded, before it goes behind the pointer.
    type Content: 'static;
    type Weak: Clone + 'static;
    /// Whether the content can be swapped once the pointer is shared.
    const CELL: bool = false;
    const LOCKS: bool = false;
    /// Whether [`Target::cyclic`] works.
    const CYCLIC: bool = false;

    fn address(pointer: &P) -> usize;
    fn with_pointee<W: WithPointee>(pointer: &P, work: W) -> Result<W::Output>;
    fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self::Content, D::Error>;
    fn wrap(content: Self::Content) -> P;
    fn downgrade(pointer: &P) -> Self::Weak;
    fn weak_count(pointer: &P) -> usize;
    fn dead() -> Option<Self::Weak>;

    /// Swaps a cell's content, and says whether it could.
    fn swap(_: &P, _: &mut Self::Content) -> bool {
        false
    }

    fn cyclic(_: impl FnOnce(&Self::Weak) -> Self::Content) -> Option<P> {
        None
    }

    /// Empty `Arc<str>`s and `Arc<[T]>`s of all types may share one address.
    fn is_empty(_: &P) -> bool {
        false
    }

    #[inline]
    fn erase(pointer: P) -> Erased {
        Rc::new(pointer)
    }

    #[inline]
    fn recover(erased: &Erased) -> Option<P> {
        erased.downcast_ref().cloned()
    }
}

/// A pointer to a cell whose content has the shape `M`.
#[derive(Clone, Copy, Default)]
pub struct InCell<M>(pub M);
/// A pointer to an immutable, sized value.
#[derive(Clone, Copy, Default)]
pub struct Fixed<M>(pub M);
/// A pointer to an immutable value that loads as a `Box`.
#[derive(Clone, Copy, Default)]
pub struct Boxed<M>(pub M);

macro_rules! std_pointer {
    () => {
        type Weak = P::Weak;

        #[inline]
        fn address(pointer: &P) -> usize {
            std::ptr::from_ref::<P::Target>(pointer).addr()
        }

        #[inline]
        fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self::Content, D::Error> {
            M::load(deserializer)
        }

        #[inline]
        fn downgrade(pointer: &P) -> P::Weak {
            pointer.downgrade()
        }

        fn weak_count(pointer: &P) -> usize {
            pointer.weak_count()
        }
    };
    (sized) => {
        std_pointer!();

        fn dead() -> Option<P::Weak> {
            Some(P::dead())
        }

        #[inline]
        fn erase(pointer: P) -> Erased {
            pointer.erase()
        }

        #[inline]
        fn recover(erased: &Erased) -> Option<P> {
            P::recover(erased)
        }
    };
}

impl<P, C, M> Target<P> for InCell<M>
where
    P: SizedPointer<Target = C>,
    C: Cell<Inner: 'static>,
    M: Save<C::Inner> + for<'de> Load<'de, C::Inner> + 'static,
{
    type Content = C::Inner;
    const CELL: bool = true;
    const LOCKS: bool = C::LOCKS;

    std_pointer!(sized);

    #[inline]
    fn with_pointee<W: WithPointee>(pointer: &P, work: W) -> Result<W::Output> {
        Ok(work.call(&Saving::<M, _>::new(&*pointer.read()?)))
    }

    #[inline]
    fn wrap(content: C::Inner) -> P {
        P::new(C::new(content))
    }

    #[inline]
    fn swap(pointer: &P, content: &mut C::Inner) -> bool {
        pointer.update(|inner| std::mem::swap(inner, content)).is_some()
    }
}

impl<P, T, M> Target<P> for Fixed<M>
where
    P: SizedPointer<Target = T>,
    T: 'static,
    M: Save<T> + for<'de> Load<'de, T> + 'static,
{
    type Content = T;
    const CYCLIC: bool = true;

    std_pointer!(sized);

    #[inline]
    fn with_pointee<W: WithPointee>(pointer: &P, work: W) -> Result<W::Output> {
        Ok(work.call(&Saving::<M, T>::new(pointer)))
    }

    #[inline]
    fn wrap(content: T) -> P {
        P::new(content)
    }

    fn cyclic(build: impl FnOnce(&P::Weak) -> T) -> Option<P> {
        Some(P::new_cyclic(build))
    }
}

impl<P, T, M> Target<P> for Boxed<M>
where
    P: Pointer<Target = T> + From<Box<T>>,
    T: ?Sized + 'static,
    M: Save<T> + for<'de> Load<'de, Box<T>> + 'static,
{
    type Content = Box<T>;

    std_pointer!();

    #[inline]
    fn with_pointee<W: WithPointee>(pointer: &P, work: W) -> Result<W::Output> {
        Ok(work.call(&Saving::<M, T>::new(pointer)))
    }

    fn wrap(content: Box<T>) -> P {
        content.into()
    }

    /// `Weak::new` needs a sized type: any string or slice will do, or one of a trait's types.
    fn dead() -> Option<P::Weak> {
        crate::poly::dead_weak().or_else(|| Some(P::from(M::load(Filler::default()).ok()?).downgrade()))
    }

    fn is_empty(pointer: &P) -> bool {
        size_of_val::<T>(pointer) == 0
    }
}

/// What the tables can do with a pointer whose type they do not know.
pub(super) struct Ops {
    pub pointer_type: fn() -> TypeId,
    pub name: fn() -> &'static str,
    pub cell: bool,
    pub cyclic: bool,
    /// Reads a node's definition and finishes the node.
    pub build: fn(usize) -> Result<()>,
    /// As `build`, inside `new_cyclic` and after the given work.
    pub build_cyclic: fn(usize, &mut dyn FnMut() -> Result<()>) -> Result<()>,
    /// Serializes a pointee, in whatever mode the session is in.
    pub walk: fn(&Erased) -> Result<Value>,
    pub weak_count: fn(&Erased) -> usize,
    pub address: fn(&Erased) -> usize,
}

impl Ops {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn of<P: Clone + 'static, K: Target<P>>() -> &'static Self {
        const {
            &Self {
                pointer_type: TypeId::of::<P>,
                name: type_name::<P>,
                cell: K::CELL,
                cyclic: K::CYCLIC,
                build: planned::build::<P, K>,
                build_cyclic: relink::build_cyclic::<P, K>,
                walk: relink::walk::<P, K>,
                weak_count: |erased| K::recover(erased).map_or(0, |pointer| K::weak_count(&pointer)),
                address: |erased| K::recover(erased).map_or(0, |pointer| K::address(&pointer)),
            }
        }
    }

    #[inline]
    pub fn same_kind(&'static self, other: &'static Self) -> bool {
        std::ptr::eq(self, other)
            || ((self.pointer_type)() == (other.pointer_type)() && self.cell == other.cell)
    }
}
