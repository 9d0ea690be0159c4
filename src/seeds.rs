//! The calls that load with a [`DeserializeSeed`], as entity systems do.

use std::fmt;
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeSeed;

use crate::calls::{Loading, not_read_once, seeded};
use crate::check::{Original, test_load_seed};
use crate::error::Result;
use crate::file::Snapshot;
use crate::report::Report;
use crate::settings::Settings;
use crate::value::Value;

/// A serialized value whose test load needs a seed. [`Settings::snapshot_seed`] makes one.
///
/// It is `Send`, and takes its seed only when it is checked. So the seed can be made on the thread that does
/// that, and may borrow.
#[derive(Clone)]
#[must_use = "a snapshot saves nothing until it is checked and written"]
pub struct SeedSnapshot {
    settings: Settings,
    bytes: Vec<u8>,
    original: Original,
}

impl SeedSnapshot {
    /// Loads the document with `seed`, and compares what that gives with what was saved. The snapshot that it
    /// returns is ready to be packed or written.
    ///
    /// The seed's value must serialize as the original did. If it cannot, switch the comparison off with
    /// [`Settings::check_shape`].
    pub fn check<S, T>(self, seed: S) -> Result<Snapshot>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
        T: Serialize,
    {
        self.check_and_inspect(seed, |_| ()).map(|(snapshot, ())| snapshot)
    }

    /// As [`SeedSnapshot::check`], and lends the copy that has passed to `inspect` before it is freed.
    pub fn check_and_inspect<S, T, R>(
        self,
        seed: S,
        inspect: impl FnOnce(&mut T) -> R,
    ) -> Result<(Snapshot, R)>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
        T: Serialize,
    {
        let mut snapshot = Snapshot::from_bytes(self.bytes, self.settings.options.format, &self.settings);
        // How far a load may expand a document depends on the size of its file, if that is the smaller.
        let file_len = snapshot.compress_ahead();
        let stored = self.settings.stored(snapshot.bytes())?;
        let mut inspected = None;
        self.original.check(&self.settings, stored, file_len, Vec::new(), |loading, compare| {
            inspected = Some(inspect(&mut test_load_seed(seed, loading, compare)?));
            Ok(())
        })?;
        Ok((snapshot, inspected.ok_or_else(not_read_once)?))
    }

    /// The bare document.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl fmt::Debug for SeedSnapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SeedSnapshot").field("len", &self.bytes.len()).finish_non_exhaustive()
    }
}

impl Snapshot {
    /// As [`Snapshot::load`], with a seed.
    pub fn load_seed<'de, S: DeserializeSeed<'de>>(&'de self, seed: S) -> Result<S::Value> {
        seeded(seed, |root| self.read_root(false, root).map(drop))
    }

    /// Loads a copy of the value, lends it to `inspect`, and frees it as a save's check does: with its cycles.
    pub fn inspect_seed<'de, S: DeserializeSeed<'de>, R>(
        &'de self,
        seed: S,
        inspect: impl FnOnce(&mut S::Value) -> R,
    ) -> Result<R> {
        let loading = self.loading(false)?;
        let mut copy = seeded(seed, |root| loading.read(root)).map_err(|error| self.blame_damage(error))?;
        let outcome = inspect(&mut copy);
        drop(copy);
        crate::graph::abandon_load(&loading.load);
        Ok(outcome)
    }

    /// As [`Snapshot::load_seed`], and says which steps ran and what was dropped.
    pub fn load_seed_with_report<'de, S: DeserializeSeed<'de>>(
        &'de self,
        seed: S,
    ) -> Result<(S::Value, Report)> {
        let mut report = Report::default();
        let value = seeded(seed, |root| self.read_root(true, root).map(|made| report = made))?;
        Ok((value, report))
    }
}

/// The calls that take a seed. Each runs it once. See the [guide](crate::guide::cookbook#seeds).
impl Settings {
    /// As [`Settings::save`], with a seed for the test load. See [`SeedSnapshot::check`].
    pub fn save_seed<S, T>(
        &self,
        seed: S,
        path: impl AsRef<Path>,
        value: &(impl Serialize + ?Sized),
    ) -> Result<()>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
        T: Serialize,
    {
        self.snapshot_seed(value)?.check(seed)?.write(path)
    }

    /// As [`Settings::pack`], with a seed for the test load. See [`SeedSnapshot::check`].
    pub fn pack_seed<S, T>(&self, seed: S, value: &(impl Serialize + ?Sized)) -> Result<Vec<u8>>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
        T: Serialize,
    {
        self.snapshot_seed(value)?.check(seed)?.pack()
    }

    /// As [`Settings::snapshot`], for a value that loads with a seed.
    pub fn snapshot_seed<T: Serialize + ?Sized>(&self, value: &T) -> Result<SeedSnapshot> {
        let mut bytes = Vec::with_capacity(256);
        let original = Original::write(self, &mut bytes, &|writer| value.serialize(writer))?;
        Ok(SeedSnapshot { settings: self.clone(), bytes, original })
    }

    /// As [`Settings::load`], with a seed.
    pub fn load_seed<S, T>(&self, seed: S, path: impl AsRef<Path>) -> Result<T>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
    {
        Snapshot::read(path, self)?.load_seed(seed)
    }

    /// As [`Settings::load_with_report`], with a seed.
    pub fn load_seed_with_report<S, T>(&self, seed: S, path: impl AsRef<Path>) -> Result<(T, Report)>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
    {
        Snapshot::read(path, self)?.load_seed_with_report(seed)
    }

    /// As [`Settings::unpack`], with a seed.
    pub fn unpack_seed<S, T>(&self, seed: S, bytes: &[u8]) -> Result<T>
    where
        S: for<'de> DeserializeSeed<'de, Value = T>,
    {
        Snapshot::open(bytes.to_vec(), self)?.load_seed(seed)
    }

    /// As [`Settings::deserialize_with_report`], with a seed.
    pub fn deserialize_seed_with_report<'de, S: DeserializeSeed<'de>>(
        &self,
        seed: S,
        bytes: &'de [u8],
    ) -> Result<(S::Value, Report)> {
        let loading = Loading::new(self, self.stored(bytes)?, bytes.len(), true);
        Ok((seeded(seed, |root| loading.read(root))?, loading.report()))
    }

    /// As [`Settings::from_value`], with a seed.
    pub fn from_value_seed<'de, S: DeserializeSeed<'de>>(
        &self,
        seed: S,
        document: Value,
    ) -> Result<S::Value> {
        seeded(seed, |root| self.read_value(document, root))
    }
}
