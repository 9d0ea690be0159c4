//! Without ids, pointees are counted as they are read, and serde may read its buffer out of order or twice.
//!
//! The load cannot tell whether that has happened, so it only notes the doubt for the check of a save.

use super::loader::Loader;
use crate::error::{Error, Result};
use crate::markers::Id;
use crate::read::{Load, Reader};

/// Called when ids are not stored, before the pointee that `reader` stands at is counted.
pub(super) fn note_count(reader: &Reader<'_, '_>, loader: &mut Loader) {
    if !reader.document().is_replayed {
        return;
    }
    // A flattened field is read after its later siblings, so their counts are doubtful too.
    let first = match loader.open.last().map(|open| loader.nodes.id_at(open.node)) {
        Some(Id::Number(holder)) => holder + 1,
        _ => 1,
    };
    loader.first_doubtful = Some(loader.first_doubtful.map_or(first, |earlier| earlier.min(first)));
}

/// Fails if a reference has relied on a count that serde's buffer may have upset.
pub(crate) fn check_counts(load: &Load) -> Result<()> {
    if !load.session.has_graph() {
        return Ok(());
    }
    let loader = load.session.graph::<Loader>();
    if loader.first_doubtful.is_none_or(|first| loader.highest_link < first) {
        return Ok(());
    }
    Err(Error::reference(
        "without ids, a link may lead to the wrong pointee once a plain type's `flatten`, `untagged` or `tag` \
         has held one; mark that type with #[serializable], or use emit_ids(true)",
    ))
}
