//! serde has four traits for writing a sequence and two for a struct, which differ only in name.

/// Implements all six by the four given methods of `$type`.
macro_rules! impl_compounds {
    ([$($generics:tt)*] $type:ty, $ok:ty, $item:ident, $end_items:ident, $field:ident, $end_fields:ident) => {
        $crate::compound::impl_items!([$($generics)*] $type, $ok, $item, $end_items);
        $crate::compound::impl_fields!([$($generics)*] $type, $ok, $field, $end_fields);
    };
}

macro_rules! impl_items {
    ($generics:tt $type:ty, $ok:ty, $item:ident, $end:ident) => {
        $crate::compound::impl_one!($generics SerializeSeq::serialize_element(), $type, $ok, $item, $end);
        $crate::compound::impl_one!($generics SerializeTuple::serialize_element(), $type, $ok, $item, $end);
        $crate::compound::impl_one!($generics SerializeTupleStruct::serialize_field(), $type, $ok, $item, $end);
        $crate::compound::impl_one!($generics SerializeTupleVariant::serialize_field(), $type, $ok, $item, $end);
    };
}

macro_rules! impl_fields {
    ($generics:tt $type:ty, $ok:ty, $field:ident, $end:ident $(, $skip:ident)?) => {
        $crate::compound::impl_one!($generics SerializeStruct::serialize_field(key), $type, $ok, $field, $end $(, $skip)?);
        $crate::compound::impl_one!($generics SerializeStructVariant::serialize_field(key), $type, $ok, $field, $end $(, $skip)?);
    };
}

macro_rules! impl_one {
    ([$($generics:tt)*] $trait:ident::$method:ident($($key:ident)?), $type:ty, $ok:ty, $add:ident, $end:ident $(, $skip:ident)?) => {
        impl<$($generics)*> serde::ser::$trait for $type {
            type Ok = $ok;
            type Error = $crate::Error;

            #[cfg_attr(not(debug_assertions), inline(always))]
            fn $method<T: serde::Serialize + ?Sized>(&mut self, $($key: &'static str,)? value: &T) -> $crate::Result<()> {
                self.$add($($key,)? value)
            }

            $(#[cfg_attr(not(debug_assertions), inline(always))]
            fn skip_field(&mut self, _: &'static str) -> $crate::Result<()> {
                self.$skip();
                Ok(())
            })?

            #[cfg_attr(not(debug_assertions), inline(always))]
            #[allow(unused_mut, reason = "some take it by value")]
            fn end(mut self) -> $crate::Result<$ok> {
                self.$end()
            }
        }
    };
}

pub(crate) use {impl_compounds, impl_fields, impl_items, impl_one};
