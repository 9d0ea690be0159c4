//! The pointers inside an object of unknown type.
//!
//! Such an object is a [`Value`], and may cross threads, so it cannot hold an `Rc`. It keeps the stored
//! definition of all that it links to. For a pointee that known types have loaded, it also keeps the address,
//! which a weak pointer on the loading thread reserves. A save links to the live pointee if the value owns
//! that, and otherwise writes the stored definition.

use std::any::Any;
use std::cell::RefCell;
use std::fmt;
use std::sync::{self, Arc, OnceLock};

use foldhash::HashMap;
use serde::{Deserializer, Serialize};

use super::loader::{Status, loader};
use super::save::{self, Hold};
use super::saver::Saver;
use super::target::{Kind, Target};
use crate::error::{Error, ErrorKind, Result};
use crate::markers::{Id, Marker, may_spell_pointer};
use crate::options::References;
use crate::read::{Document, Reader};
use crate::session::{Links, raise_de};
use crate::stack::{with_stack, with_stack_for};
use crate::value::{Key, Object, Value};
use crate::write::Writer;

struct Pointee {
    /// Its definition, without the `$id`, and with references in place of the definitions inside it.
    stored: Option<Object>,
    address: Option<usize>,
}

/// By their old ids: what the unknown objects of one load link to. It is set when that load ends.
type Pointees = OnceLock<HashMap<Id, Pointee>>;

/// What a load knows of its unknown objects.
#[derive(Default)]
pub(super) struct Keeping {
    pointees: Arc<Pointees>,
    linked: Vec<Id>,
}

/// What the links of an unknown object lead to.
#[derive(Clone, Default)]
pub(crate) struct Kept(Option<Arc<Pointees>>);

impl fmt::Debug for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kept").finish_non_exhaustive()
    }
}

/// The weak pointers that reserve addresses, each list with the objects that need it.
struct Reservations(Vec<(sync::Weak<Pointees>, Reserved)>);

type Reserved = Vec<Box<dyn Any>>;

impl Drop for Reservations {
    fn drop(&mut self) {
        // Objects that outlive this thread still need their addresses.
        for (_, pointers) in self.0.drain(..).filter(|(objects, _)| objects.strong_count() > 0) {
            std::mem::forget(pointers);
        }
    }
}

thread_local! {
    static RESERVATIONS: RefCell<Reservations> = const { RefCell::new(Reservations(Vec::new())) };
}

/// Reserves the addresses of `pointers`, and frees those that are no longer needed.
fn reserve(pointees: &Arc<Pointees>, pointers: Reserved) {
    let mut added = Some((Arc::downgrade(pointees), pointers));
    let freed = RESERVATIONS.try_with(|reservations| {
        let all = &mut reservations.borrow_mut().0;
        all.extend(added.take());
        all.extract_if(.., |(objects, _)| objects.strong_count() == 0).collect::<Vec<_>>()
    });
    drop(freed);
    // It is still here only if the thread is ending.
    std::mem::forget(added);
}

/// The id of an object that is a reference or a definition, and which of the two it is.
fn link_of(object: &Object) -> Option<(Marker, Id)> {
    object.iter().find_map(|(key, value)| {
        let marker =
            key.marker().filter(|marker| matches!(marker, Marker::Id | Marker::Ref) && value.is_id())?;
        let id = value.as_str().map(Id::from_text).or_else(|| value.as_u64().map(Id::Number))?;
        Some((marker, id))
    })
}

/// JSON stores a key that is not a string as its text. Makes values again of those that hold pointers.
fn unquote_keys(value: &mut Value, reader: &Reader<'_, '_>) -> Result<()> {
    let object = match value {
        Value::Array(items) => return items.iter_mut().try_for_each(|item| unquote_keys(item, reader)),
        Value::Some(inner) => return unquote_keys(inner, reader),
        Value::Object(object) => object,
        _ => return Ok(()),
    };
    for (key, _) in &mut object.0 {
        let text = key.as_str().filter(|text| may_spell_pointer(text));
        if let Some(document) =
            text.and_then(|text| Document::of_key(text, reader.session().options.max_depth))
            && let Some(unquoted) = Some(reader.within(&document).capture()?).filter(Value::has_ids)
        {
            *key = Key::other(unquoted);
        }
    }
    object.children_mut().try_for_each(|child| with_stack_for(0, || unquote_keys(child, reader)))
}

/// Adds the ids that `value` links to, and moves the definitions in it to `pointees`.
fn split(value: &mut Value, linked: &mut Vec<Id>, pointees: &mut HashMap<Id, Pointee>) {
    let object = match value {
        Value::Array(items) => return items.iter_mut().for_each(|item| split(item, linked, pointees)),
        Value::Some(inner) => return split(inner, linked, pointees),
        Value::Object(object) => object,
        _ => return,
    };
    let Some((marker, id)) = link_of(object) else {
        return object.children_mut().for_each(|child| split(child, linked, pointees));
    };
    let stored_id = object.take_marker(marker).unwrap_or_default();
    let mut stored =
        std::mem::replace(object, Object::from_iter([(Key::shown(Marker::Ref.key()), stored_id)]));
    if marker == Marker::Ref {
        linked.push(id);
    } else if !pointees.contains_key(&id) {
        stored.children_mut().for_each(|child| split(child, linked, pointees));
        pointees.insert(id, Pointee { stored: Some(stored), address: None });
    }
}

/// Finds what the unknown objects link to, now that every known pointee is done.
pub(super) fn finish(reader: &Reader<'_, '_>) -> Result<()> {
    let Some(Keeping { pointees: shared, mut linked }) = loader(reader).keeping.take() else { return Ok(()) };
    let mut pointees = HashMap::default();
    while let Some(id) = linked.pop() {
        if pointees.contains_key(&id) {
            continue;
        }
        if let Some((mut definition, _)) = reader.find_definition(&id)? {
            let mut stored = definition.capture()?;
            unquote_keys(&mut stored, reader)?;
            split(&mut stored, &mut linked, &mut pointees);
        }
        pointees.entry(id).or_insert(Pointee { stored: None, address: None });
    }
    let mut reserved = Vec::new();
    for (id, pointee) in &mut pointees {
        let table = loader(reader);
        let node = table.find(id).filter(|&node| table.nodes[node].status == Status::Done);
        let known = node.and_then(|node| table.pointee(node));
        drop(table);
        if let Some((pointer, kind)) = known {
            reserved.extend((kind.reserve)(pointer.clone()));
            pointee.address = Some((kind.address)(pointer));
        }
    }
    reserve(&shared, reserved);
    shared.get_or_init(|| pointees);
    Ok(())
}

impl Kept {
    /// For an object that `reader` has just captured.
    pub fn of(stored: &mut Value, reader: &Reader<'_, '_>) -> Result<Self> {
        if !stored.has_ids() || reader.session().links != Links::Tracked || reader.load.is_cutting() {
            return Ok(Self(None));
        }
        unquote_keys(stored, reader)?;
        let mut table = loader(reader);
        let keeping = table.keeping.get_or_insert_default();
        stored.any(&mut |value| {
            keeping.linked.extend(value.as_object().and_then(link_of).map(|(_, id)| id));
            false
        });
        Ok(Self(Some(Arc::clone(&keeping.pointees))))
    }

    /// Writes a part of the object, with its links as this save numbers them.
    pub fn write(&self, value: &Value, writer: &mut Writer) -> Result<()> {
        match value {
            Value::Object(object) => match link_of(object) {
                Some((_, id)) => self.write_link(&id, writer),
                None => self.write_object(object, None, Some(object.len()), writer),
            },
            Value::Some(inner) => writer.some(|writer| self.write(inner, writer)),
            Value::Array(items) if value.has_ids() => {
                let mut seq = writer.seq(Some(items.len()))?;
                for item in items {
                    seq.item(|writer| self.write(item, writer))?;
                }
                seq.close()
            }
            other => other.serialize(writer),
        }
    }

    /// Writes the entries of `object`, after an `$id` if it is given one. A struct has no `len`.
    pub fn write_object(
        &self,
        object: &Object,
        id: Option<u32>,
        len: Option<usize>,
        writer: &mut Writer,
    ) -> Result<()> {
        let id = id.map(|id| (writer.link_key(Marker::Id), id));
        let has_markers = id.is_some() || object.has_markers();
        let mut map = writer.map(len)?;
        if let Some((key, id)) = id {
            map.entry(|writer| writer.str(key), |writer| writer.u32(id))?;
        }
        for (key, value) in object {
            let write_key = |writer: &mut Writer| match key.as_other() {
                Some(key) => self.write(key, writer),
                None => writer.str(key.to_write(value, has_markers)?),
            };
            map.entry(write_key, |writer| self.write(value, writer))?;
        }
        map.close()
    }

    fn write_link(&self, id: &Id, writer: &mut Writer) -> Result<()> {
        let session = writer.session();
        match (session.links, id) {
            (Links::Tracked, _) => {}
            (Links::Relinked, Id::Number(id)) => return writer.long_reference(*id),
            (Links::Addresses | Links::Patched, _) => return writer.unit(),
            _ => return Err(cannot_keep("another format needs a graph::Scope for them")),
        }
        if !session.options.emit_ids || session.options.references != References::Preserve {
            return Err(cannot_keep("they need emit_ids(true) and References::Preserve"));
        }
        let link = Link { kept: self.clone(), id: id.clone() };
        let pointee =
            link.pointee().ok_or_else(|| cannot_keep("another format has loaded it with no graph::Scope"))?;
        let kind = Kind::of::<Link, AsStored>();
        let promise =
            |address| session.graph::<Saver>().promise(address, || (AsStored::erase(link.clone()), kind));
        match pointee.address.and_then(promise) {
            Some(id) => writer.reference(id),
            None => {
                if let Some(address) = pointee.address {
                    session.graph::<Saver>().orphans.stored.insert(address, link.clone());
                }
                save::save::<Link, AsStored>(&link, Hold::Optional, writer)
            }
        }
    }
}

/// What a save knows of the pointees that only unknown objects own. A known `Weak` to one of those is dead,
/// but still has its address.
#[derive(Default)]
pub(super) struct Orphans {
    /// By address: those that have been written as they were stored, in this pass or an earlier one.
    stored: HashMap<usize, Link>,
    /// The addresses of the weak pointers that this pass has written as dead.
    dead: Vec<usize>,
}

impl Orphans {
    /// Whether a link was written as dead before its pointee was known to be in the save.
    pub fn has_lost_link(&self) -> bool {
        !self.stored.is_empty() && self.dead.iter().any(|address| self.stored.contains_key(address))
    }

    pub fn for_next_pass(self) -> Self {
        Self { dead: Vec::new(), ..self }
    }
}

/// Writes a weak pointer to `address`, where nothing lies that a known value of the save owns.
pub(super) fn write_dead(address: usize, writer: &mut Writer) -> Result<()> {
    // `Weak::new` has this address.
    if address == usize::MAX || writer.session().links != Links::Tracked {
        return writer.unit();
    }
    let mut saver = writer.session().graph::<Saver>();
    let Some(link) = saver.orphans.stored.get(&address).cloned() else {
        saver.orphans.dead.push(address);
        drop(saver);
        return writer.unit();
    };
    drop(saver);
    save::save::<Link, AsStored>(&link, Hold::Weak, writer)
}

#[cold]
fn cannot_keep(reason: &str) -> Error {
    Error::reference(format_args!(
        "an unknown object holds pointers that cannot be saved: {reason}; drop such objects (see \
         UnknownObject::has_pointers), or install the type again"
    ))
}

/// A pointer to a stored definition.
#[derive(Clone)]
struct Link {
    kept: Kept,
    id: Id,
}

impl Link {
    fn pointee(&self) -> Option<&Pointee> {
        self.kept.0.as_ref()?.get()?.get(&self.id)
    }
}

/// Lets a save treat a stored definition as any other pointee. It passes for a cell, since whatever cycle it
/// is on has been saved before.
struct AsStored;

#[cold]
fn not_loadable() -> Error {
    Error::new(ErrorKind::Unsupported, "the type of the pointee is unknown")
}

impl Target<Link> for AsStored {
    type Content = Link;
    type Weak = ();
    const CELL: bool = true;

    fn address(link: &Link) -> usize {
        link.pointee().map_or(0, |pointee| std::ptr::from_ref(pointee).addr())
    }

    fn put(_: &Link, _: &mut Writer) -> Result<()> {
        Err(cannot_keep("they need ids"))
    }

    fn define(link: &Link, id: u32, _: bool, writer: &mut Writer) -> Result<()> {
        let stored = link.pointee().and_then(|pointee| pointee.stored.as_ref());
        let stored = stored.ok_or_else(|| cannot_keep("one of them leads to nothing"))?;
        writer.begin_pointer()?;
        with_stack(writer.session().options.max_depth, || {
            link.kept.write_object(stored, Some(id), None, writer)
        })
    }

    fn get(_: &mut Reader<'_, '_>) -> Result<Link> {
        Err(not_loadable())
    }

    fn load<'de, D: Deserializer<'de>>(_: D) -> Result<Link, D::Error> {
        Err(raise_de(not_loadable()))
    }

    fn wrap(link: Link) -> Link {
        link
    }

    fn downgrade(_: &Link) {}

    fn weak_count(_: &Link) -> usize {
        0
    }

    fn dead() -> Option<()> {
        None
    }
}
