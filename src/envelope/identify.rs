//! Telling serializers, deserializers and visitors apart, which serde has no words for.
//!
//! All but the last answer come from `type_name`, and none is ever stored. The prefix tests fold to constants
//! when optimised. Tests pin each one, so a compiler or serde release that renames a type is seen.

use std::any::{TypeId, type_name};

#[cfg_attr(not(debug_assertions), inline(always))]
fn named<T: ?Sized>(prefix: &str) -> bool {
    type_name::<T>().starts_with(prefix)
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn is_type<T: ?Sized, U: ?Sized + 'static>() -> bool {
    typeid::of::<T>() == TypeId::of::<U>()
}

/// Our binary serializer or deserializer, which has tags of its own for markers.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn is_binary<T>() -> bool {
    named::<T>("&mut scylla_ser::binary::")
}

/// A deserializer that answers the requests in [`protocol`](super::protocol).
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn is_ours<D>() -> bool {
    is_binary::<D>()
        || named::<D>("scylla_ser::binary::access::Element")
        || named::<D>("scylla_ser::json::de::")
        || named::<D>("scylla_ser::value::reader::")
        || named::<D>("scylla_ser::text_key::")
}

#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn is_erased<T>() -> bool {
    named::<T>("&mut dyn erased_serde::") || named::<T>("erased_serde::")
}

/// The deserializer that serde gives a `flatten` field.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn is_flattened<D>() -> bool {
    named::<D>("serde::private::de::FlatMapDeserializer")
}

/// A deserializer whose object may be another type's too. See [`shares_object`].
pub(super) fn may_be_shared<D>() -> bool {
    is_flattened::<D>() || named::<D>("serde::private::de::content::Content")
}

/// The deserializer that serde gives each variant of an untagged enum in turn.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn is_untagged<D>() -> bool {
    named::<D>("serde::private::de::content::ContentRefDeserializer")
}

/// The deserializer that serde's derive gives a field that was not stored.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn is_missing_field<D>() -> bool {
    named::<D>("serde::private::de::missing_field::")
}

/// The serializer that serde gives a `flatten` field.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn is_flattening<S>() -> bool {
    named::<S>("serde::private::ser::FlatMapSerializer")
}

/// A serializer that adds entries to another type's object: `flatten`, or an internal tag.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn shares_object<S>() -> bool {
    is_flattening::<S>() || named::<S>("serde::private::ser::TaggedSerializer")
}

/// The serializer that puts markers in front of a struct's fields.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn is_inline<S>() -> bool {
    named::<S>("scylla_ser::envelope::write::Inline")
}

/// A serializer or deserializer of map keys, in formats whose keys are strings.
#[inline]
pub(crate) fn is_key<T>() -> bool {
    named::<T>("&mut scylla_ser::json::ser::Serializer<'_, scylla_ser::json::ser::KeyStyle")
        || named::<T>("&mut scylla_ser::json::ser::Serializer<scylla_ser::json::ser::KeyStyle")
        || (!named::<T>("&mut scylla_ser::")
            && !is_inline::<T>()
            && !is_erased::<T>()
            && outer_name(type_name::<T>()).contains("Key"))
}

fn outer_name(name: &str) -> &str {
    let path = name.split('<').next().unwrap_or(name);
    path.rsplit("::").next().unwrap_or(path)
}

/// Whether a visitor with this `type_name` was written by serde's derive.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(crate) fn is_derived(visitor: &str) -> bool {
    if visitor.starts_with("serde_core::") {
        return false;
    }
    visitor.ends_with("::__Visitor")
        || (visitor.ends_with('>') && without_parameters(visitor).ends_with("::__Visitor"))
}

fn without_parameters(name: &str) -> &str {
    let mut open = 0;
    let mut bytes = name.bytes().enumerate().rev();
    let generics = bytes.find(|&(at, byte)| {
        let arrow = name.as_bytes()[..at].ends_with(b"-");
        open += i32::from(byte == b'>' && !arrow) - i32::from(byte == b'<');
        open == 0
    });
    &name[..generics.map_or(0, |(at, _)| at)]
}

/// Pads the visitor that other crates' deserializers are given.
///
/// The tests above are no constants, so a marked type's code for other formats is compiled for ours
/// too, and again for each type inside it. A layout is a constant: by it our deserializers drop that
/// code, which is most of what marking a type would add to a build.
pub(super) struct ForeignOnly(#[expect(dead_code, reason = "only its size matters")] pub [u8; 59]);

impl Drop for ForeignOnly {
    fn drop(&mut self) {}
}

/// Whether `V` holds a [`ForeignOnly`]. No other visitor has 61 bytes, no pointer and a destructor.
pub(crate) const fn is_foreign_only<V>() -> bool {
    size_of::<V>() == 61 && align_of::<V>() == 1 && std::mem::needs_drop::<V>()
}

/// Leaves the rest of a deserializer's method out of the build if its visitor [`is_foreign_only`].
/// One still arrives through a user's adapter around our deserializer, and then buffers the value.
macro_rules! skip_if_foreign_only {
    ($deserializer:expr, $visitor:ident: $type:ty) => {
        if const { $crate::envelope::is_foreign_only::<$type>() } {
            return $visitor.visit_newtype_struct($deserializer);
        }
    };
}

pub(crate) use skip_if_foreign_only;
