//! The layouts that the writer has defined, and the fields of the plain structs that it has open.

use std::hash::{Hash, Hasher};

use foldhash::HashMap;

use super::field_list::FieldList;
use crate::binary::{Output, tag};

const MOST_DETOURS: usize = 1024;

/// A field that a struct has named, by its stored name.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub name: &'static str,
    pub is_skipped: bool,
}

/// The name of a struct or of one of its fields, as a part of a key.
#[derive(Clone, Copy, Eq)]
struct Name(&'static str);

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0) || self.0 == other.0
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_usize(self.0.len() << 8 | usize::from(self.0.bytes().last().unwrap_or(0)));
    }
}

/// The layout of a plain struct.
struct Layout {
    /// The struct's name, and then those of the fields that are stored.
    names: Box<[Name]>,
    /// 0 until it is defined.
    number: u16,
    defined_at: usize,
}

/// A list, a place in it, and a name that it does not have there.
type Fork = (*const FieldList, usize, *const str);

/// A place in [`Layouts::layouts`].
#[derive(Clone, Copy)]
pub(super) struct LayoutId(usize);

#[derive(Default)]
pub(super) struct Layouts {
    /// The fields so far of each open struct that has left its list, outermost first.
    pub open_fields: Vec<Field>,
    layouts: Vec<Layout>,
    by_names: HashMap<Box<[Name]>, LayoutId>,
    /// By the address of a struct's name, that of its list, how many fields it had of that, and which it skipped.
    by_list: HashMap<(*const str, *const FieldList, usize, u64), LayoutId>,
    /// Where a struct has left a list, as each variant under an internal tag does: the list that it went on by.
    detours: HashMap<Fork, &'static FieldList>,
    /// Room for the key of a lookup.
    key: Vec<Name>,
    defined: u16,
}

impl Layouts {
    pub fn defined(&self) -> usize {
        self.defined.into()
    }

    #[inline]
    pub fn clear(&mut self) {
        if !self.layouts.is_empty() {
            self.forget_layouts();
        }
        self.open_fields.clear();
        self.defined = 0;
    }

    #[inline(never)]
    fn forget_layouts(&mut self) {
        *self = Self::default();
    }

    /// The next number for a layout, or 0 if none is left.
    pub fn add_number(&mut self) -> u16 {
        self.defined.checked_add(1).inspect(|next| self.defined = *next).unwrap_or(0)
    }

    /// Opens the first `len` fields of `list`.
    pub fn open_listed(&mut self, list: &FieldList, len: usize, skipped: u64) {
        let fields = list.names(len).enumerate();
        self.open_fields.extend(fields.map(|(at, name)| Field { name, is_skipped: skipped >> at & 1 == 1 }));
    }

    /// The layout of the struct `name`, which has the open fields from `first` on.
    pub fn find_open(&mut self, name: &'static str, first: usize) -> LayoutId {
        let stored = self.open_fields.iter().skip(first).filter(|field| !field.is_skipped);
        self.key.clear();
        self.key.push(Name(name));
        self.key.extend(stored.map(|field| Name(field.name)));
        if let Some(id) = self.by_names.get(&self.key[..]) {
            return *id;
        }
        let id = LayoutId(self.layouts.len());
        self.layouts.push(Layout { names: self.key[..].into(), number: 0, defined_at: 0 });
        self.by_names.insert(self.key[..].into(), id);
        id
    }

    /// The layout of the struct `name`, which has the first `len` fields of `list` but those that are `skipped`.
    #[inline]
    pub fn find_listed(
        &mut self,
        name: &'static str,
        list: &FieldList,
        len: usize,
        skipped: u64,
    ) -> LayoutId {
        let key = (std::ptr::from_ref(name), std::ptr::from_ref(list), len, skipped);
        if let Some(id) = self.by_list.get(&key) {
            return *id;
        }
        let first = self.open_fields.len();
        self.open_listed(list, len, skipped);
        let id = self.find_open(name, first);
        self.open_fields.truncate(first);
        self.by_list.insert(key, id);
        id
    }

    /// A list that is like `list` up to `index`, and has `name` there.
    #[inline]
    pub fn detour(&self, list: &FieldList, index: usize, name: &'static str) -> Option<&'static FieldList> {
        self.detours.get(&(list, index, name)).copied().filter(|detour| detour.has_at(index, name))
    }

    /// Adds the detour that leads from `list` to the open fields from `first` on.
    #[cold]
    pub fn learn_detour(&mut self, mut list: &'static FieldList, first: usize) {
        let names = self.open_fields[first..].iter().map(|field| field.name);
        for (index, name) in names.clone().enumerate() {
            if list.has_at(index, name) {
                continue;
            } else if let Some(detour) = self.detour(list, index, name) {
                list = detour;
                continue;
            }
            if index < FieldList::CAPACITY && !name.starts_with('$') && self.detours.len() < MOST_DETOURS {
                self.detours.entry((list, index, name)).or_insert_with(|| FieldList::of(names, false));
            }
            return;
        }
    }

    /// The number of a layout, if a reader will know it by offset `start`.
    #[inline]
    pub fn number(&self, LayoutId(id): LayoutId, start: usize) -> Option<u16> {
        let Layout { number, defined_at, .. } = self.layouts[id];
        // A record inside this one may have defined the layout, too late for a reader.
        (number != 0 && defined_at <= start).then_some(number)
    }

    /// The number of a layout, and the tag that defines it at `start`.
    #[cold]
    pub fn define(&mut self, LayoutId(id): LayoutId, start: usize) -> (u16, Output) {
        if self.layouts[id].number == 0 {
            self.layouts[id].number = self.add_number();
        }
        let layout = &mut self.layouts[id];
        layout.defined_at = start;

        let fields = &layout.names[1..];
        let mut definition = Output::default();
        definition.counted(tag::DEFINE_RECORD, layout.number.into());
        definition.varint(fields.len() as u64);
        for Name(field) in fields {
            definition.text(field.as_bytes());
        }
        (layout.number, definition)
    }
}
