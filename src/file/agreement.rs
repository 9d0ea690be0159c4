//! Whether a document that was made with one set of settings loads the same under another.

use std::sync::Arc;

use super::{Snapshot, container};
use crate::custom::Registered;
use crate::error::{Error, Result};
use crate::options::Format;
use crate::settings::Settings;

impl Snapshot {
    /// Fails unless `loader` would read this snapshot as the settings that made and check it do. `cure` says
    /// where to take it from.
    pub(super) fn require_agreement(&self, loader: &Settings, cure: &str) -> Result<()> {
        let (made, loaded) = (self.settings.options, loader.options);
        let is_json = self.format == Format::Json;
        let agreements = [
            ("encryption_key", container::has_same_key(&self.settings, loader)),
            ("serializer", has_same_serializers(&self.settings, loader)),
            ("skip_defaults", !is_json || made.omits_zeros() == loaded.omits_zeros()),
            ("emit_ids", made.emit_ids == loaded.emit_ids),
            ("version_info", made.version_info == loaded.version_info),
            ("dotnet", made.dotnet == loaded.dotnet),
            ("max_depth", made.max_depth <= loaded.max_depth),
            ("max_input", made.max_input <= loaded.max_input),
            ("max_expansion", made.max_expansion <= loaded.max_expansion),
        ];
        for (setting, agrees) in agreements {
            if !agrees {
                return Err(Error::data(format_args!(
                    "the snapshot was taken with another `{setting}` than it would be loaded with, so it was \
                     not written; {cure}"
                )));
            }
        }
        Ok(())
    }
}

/// Serializers cannot be compared, so they are the same only in clones of the settings that got them.
fn has_same_serializers(first: &Settings, second: &Settings) -> bool {
    let addresses = |settings: &Settings| {
        let serializers =
            settings.extensions.iter().flat_map(|extensions| extensions.all::<Arc<Registered>>());
        let mut addresses: Vec<_> = serializers.map(Arc::as_ptr).collect();
        addresses.sort_unstable();
        addresses
    };
    addresses(first) == addresses(second)
}
