//! The kinds of thing that a pointer can lead to, behind one trait.

use std::any::{Any, TypeId, type_name};
use std::cell::RefCell;
use std::ops::Deref;
use std::rc::{self, Rc};
use std::sync::{self, Arc};

use serde::Deserializer;

use super::cells::Cell;
use super::loader::Index;
use super::saver::Saver;
use super::stand_in::{FindPointee, Purpose};
use super::{load, rebuild, save, stand_in};
use crate::codec::{self, Get, Put};
use crate::error::Result;
use crate::filler::Filler;
use crate::read::Reader;
use crate::write::Writer;

/// `Rc` or `Arc`.
pub trait Pointer: Clone + Deref + 'static {
    type Weak: Clone + 'static;

    fn downgrade(&self) -> Self::Weak;
    fn upgrade(weak: &Self::Weak) -> Option<Self>;
    fn weak_count(&self) -> usize;
}

pub trait WeakPointer: Sized {
    type Strong: Pointer<Weak = Self>;

    fn address(&self) -> usize;
    fn strong_count(&self) -> usize;
}

pub trait SizedPointer: Pointer<Target: Sized> {
    fn new(pointee: Self::Target) -> Self;
    fn new_cyclic(build: impl FnOnce(&Self::Weak) -> Self::Target) -> Self;
    fn dead() -> Self::Weak;
    fn erase(self) -> Erased;
    fn recover(erased: Erased) -> Option<Self>;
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

            #[inline]
            fn address(&self) -> usize {
                self.as_ptr().addr()
            }

            #[inline]
            fn strong_count(&self) -> usize {
                Self::strong_count(self)
            }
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

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn erase(self) -> Erased {
                let $this = self;
                $erase
            }

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn recover($erased: Erased) -> Option<Self> {
                $recover
            }
        }
    )*};
}

pointers! {
    Rc rc, |this| this, |erased| erased.downcast().ok();
    Arc sync, |this| Rc::new(this), |erased| erased.downcast_ref().cloned();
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
    fn put(pointer: &P, writer: &mut Writer) -> Result<()>;
    fn get(reader: &mut Reader<'_, '_>) -> Result<Self::Content>;
    fn load<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self::Content, D::Error>;
    fn wrap(content: Self::Content) -> P;
    fn downgrade(pointer: &P) -> Self::Weak;
    fn weak_count(pointer: &P) -> usize;
    fn dead() -> Option<Self::Weak>;

    /// The kind of value that [`Target::get`] reads.
    fn takes() -> codec::Kind {
        codec::Kind::Unknown
    }

    /// Writes the pointee under `id`, which is stored only if it `is_numbered`.
    #[inline]
    fn define(pointer: &P, id: u32, is_numbered: bool, writer: &mut Writer) -> Result<()> {
        writer.pointee(id, is_numbered, |writer| Self::put(pointer, writer))
    }

    /// Something that keeps any other pointee from getting this one's address.
    fn reserve(pointer: &P) -> Box<dyn Any> {
        Box::new(Self::downgrade(pointer))
    }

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

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn erase(pointer: P) -> Erased {
        Rc::new(pointer)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn recover(erased: Erased) -> Option<P> {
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
        fn get(reader: &mut Reader<'_, '_>) -> Result<Self::Content> {
            M::get(reader)
        }

        fn takes() -> codec::Kind {
            <M as Get<'_, Self::Content>>::KIND
        }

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

        #[cfg_attr(not(debug_assertions), inline(always))]
        fn erase(pointer: P) -> Erased {
            pointer.erase()
        }

        #[cfg_attr(not(debug_assertions), inline(always))]
        fn recover(erased: Erased) -> Option<P> {
            P::recover(erased)
        }
    };
}

impl<P, C, M> Target<P> for InCell<M>
where
    P: SizedPointer<Target = C>,
    C: Cell<Inner: 'static>,
    M: Put<C::Inner> + for<'de> Get<'de, C::Inner> + 'static,
{
    type Content = C::Inner;
    const CELL: bool = true;
    const LOCKS: bool = C::LOCKS;

    std_pointer!(sized);

    #[inline]
    fn put(pointer: &P, writer: &mut Writer) -> Result<()> {
        M::put(&*pointer.read()?, writer)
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
    M: Put<T> + for<'de> Get<'de, T> + 'static,
{
    type Content = T;
    const CYCLIC: bool = true;

    std_pointer!(sized);

    #[inline]
    fn put(pointer: &P, writer: &mut Writer) -> Result<()> {
        M::put(pointer, writer)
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
    M: Put<T> + for<'de> Get<'de, Box<T>> + 'static,
{
    type Content = Box<T>;

    std_pointer!();

    #[inline]
    fn put(pointer: &P, writer: &mut Writer) -> Result<()> {
        M::put(pointer, writer)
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
pub(super) struct Kind {
    pub pointer_type: fn() -> TypeId,
    pub name: fn() -> &'static str,
    pub is_cell: bool,
    pub is_cyclic: bool,
    /// Writes the pointee with no id.
    pub put: fn(Erased, &mut Writer) -> Result<()>,
    /// Writes the pointee under an id.
    pub define: fn(Erased, u32, &RefCell<Saver>, &mut Writer) -> Result<()>,
    pub address: fn(Erased) -> usize,
    pub weak_count: fn(Erased) -> usize,
    pub reserve: fn(Erased) -> Option<Box<dyn Any>>,
    /// Reads an open node's definition and finishes the node.
    pub build: fn(&Reader<'_, '_>, Index) -> Result<()>,
    /// The same inside `new_cyclic`, after the given work.
    pub build_cyclic: fn(&Reader<'_, '_>, Index, rebuild::Work<'_>) -> Result<()>,
    /// Gives an unfinished node its own stored data.
    pub stand_in: fn(&Reader<'_, '_>, Index, Purpose) -> Result<()>,
    /// A new pointer to the pointee that the closure finds.
    pub read: fn(FindPointee<'_>) -> Result<Erased>,
}

impl Kind {
    #[inline]
    pub fn of<P: Clone + 'static, K: Target<P>>() -> &'static Self {
        const {
            &Self {
                pointer_type: TypeId::of::<P>,
                name: type_name::<P>,
                is_cell: K::CELL,
                is_cyclic: K::CYCLIC,
                put: |erased, writer| K::recover(erased).map_or(Ok(()), |pointer| K::put(&pointer, writer)),
                define: |erased, id, table, writer| {
                    K::recover(erased)
                        .map_or(Ok(()), |pointer| save::define::<P, K>(&pointer, id, true, table, writer))
                },
                address: |erased| K::recover(erased).map_or(0, |pointer| K::address(&pointer)),
                weak_count: |erased| K::recover(erased).map_or(0, |pointer| K::weak_count(&pointer)),
                reserve: |erased| K::recover(erased).map(|pointer| K::reserve(&pointer)),
                build: load::build::<P, K>,
                build_cyclic: rebuild::build_cyclic::<P, K>,
                stand_in: stand_in::refill::<P, K>,
                read: |run| stand_in::with_content::<P, K, _>(run, |content| Ok(K::erase(K::wrap(content)))),
            }
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn is(&'static self, other: &'static Self) -> bool {
        std::ptr::eq(self, other)
            || ((self.pointer_type)() == (other.pointer_type)() && self.is_cell == other.is_cell)
    }
}
