//! Save files that survive a crash. See the [guide](crate::guide::files).

mod agreement;
mod atomic;
#[cfg(feature = "encryption")]
mod cipher;
mod container;
mod slot_name;
mod slots;
mod summary;
mod temporary;
mod turn;

use std::fs::File;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};

#[cfg(feature = "encryption")]
use cipher::SecretKey;
pub(crate) use container::is_container;
pub use slot_name::SlotName;
pub use slots::{SlotInfo, Slots};

pub use crate::seeds::SeedSnapshot;

use crate::calls::{Loading, ReadRoot, Stored, WriteRoot};
use crate::check::{Check, TestLoad, test_load};
use crate::error::{Error, ErrorKind, Result};
use crate::json;
use crate::options::Format;
use crate::report::Report;
use crate::settings::Settings;
use crate::sniff::{is_binary_document, is_binary_file, is_damaged};

/// Where [`Settings::keep_backup`] keeps the previous save: `path` with `.bak` added. To fall back
/// to it, load it.
pub fn backup_path(path: impl AsRef<Path>) -> PathBuf {
    let mut name = path.as_ref().as_os_str().to_owned();
    name.push(".bak");
    name.into()
}

/// A serialized value on its way to or from a file.
///
/// It is `Send` even if the value is not. So a game can take one on its main thread, and leave the
/// test load, compression, encryption and the disk to another.
#[derive(Clone)]
#[must_use = "a snapshot saves nothing until it is written"]
pub struct Snapshot {
    settings: Settings,
    format: Format,
    bytes: Vec<u8>,
    has_checksum: bool,
    is_compressed: bool,
    /// The length of the file that it came from, which bounds how far a load may expand it.
    file_len: usize,
    /// The document compressed, if a check has needed its size.
    compressed: Option<Vec<u8>>,
    check: Option<Check>,
    summary: Option<Box<Snapshot>>,
}

impl Snapshot {
    /// A snapshot of a bare document that is serialized already, to be packed as `settings` say. It has
    /// no test load to come.
    pub fn from_bytes(bytes: Vec<u8>, format: Format, settings: &Settings) -> Self {
        Self {
            settings: settings.clone(),
            format,
            file_len: bytes.len(),
            bytes,
            has_checksum: false,
            is_compressed: false,
            compressed: None,
            check: None,
            summary: None,
        }
    }

    /// Compresses the document now, if the settings say so, and gives the least size that its file can have.
    pub(crate) fn compress_ahead(&mut self) -> usize {
        self.compressed = container::compress(&self.bytes, &self.settings);
        self.compressed.as_ref().map_or(self.bytes.len(), Vec::len)
    }

    /// A document that came out of a container.
    fn verified((format, bytes): (Format, Vec<u8>), settings: &Settings) -> Self {
        Self { has_checksum: true, ..Self::from_bytes(bytes, format, settings) }
    }

    /// Takes the document out of a file's bytes, verifying, decrypting and decompressing it.
    pub fn open(bytes: Vec<u8>, settings: &Settings) -> Result<Self> {
        let file_len = bytes.len();
        if container::resembles(&bytes) {
            let container::Contents { document, summary, is_compressed } =
                container::unpack(bytes, settings)?;
            let summary = summary.map(|summary| Box::new(Self::verified(summary, settings)));
            return Ok(Self { file_len, is_compressed, summary, ..Self::verified(document, settings) });
        }
        settings.check_size(file_len as u64)?;
        let blame = |error| blame_damage(error, &bytes);
        container::refuse_if_keyed(settings).map_err(blame)?;
        let (format, bytes) = match is_binary_file(&bytes) {
            true => (Format::Binary, bytes),
            false if bytes.is_ascii() => (Format::Json, bytes),
            false => (Format::Json, json::decode(&bytes).map_err(blame)?.into_owned().into_bytes()),
        };
        Ok(Self { file_len, ..Self::from_bytes(bytes, format, settings) })
    }

    /// As [`Snapshot::open`], for the file at `path`.
    pub fn read(path: impl AsRef<Path>, settings: &Settings) -> Result<Self> {
        let (file, len) = open_file(path.as_ref())?;
        Self::read_opened(file, len, path.as_ref(), settings)
    }

    fn read_opened(mut file: File, len: u64, path: &Path, settings: &Settings) -> Result<Self> {
        let spare = container::overhead(settings.options.max_input);
        settings.check_size(len.saturating_sub(spare))?;
        let bytes = settings.read_to_end(&mut file, spare, &format!("read {}", path.display()))?;
        Self::open(bytes, settings).map_err(|error| in_file(path, error))
    }

    /// The document's encoding.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Whether it was opened from a container, whose checksum matched.
    pub fn has_checksum(&self) -> bool {
        self.has_checksum
    }

    /// Whether it was opened from a container that was compressed.
    pub fn is_compressed(&self) -> bool {
        self.is_compressed
    }

    /// The bare document.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Loads the document.
    pub fn load<T: DeserializeOwned>(&self) -> Result<T> {
        self.load_seed(PhantomData)
    }

    /// Reads the document with `root`. The report is empty unless `reports` is set.
    pub(crate) fn read_root<'de>(&'de self, reports: bool, root: ReadRoot<'_, 'de>) -> Result<Report> {
        let loading = self.loading(reports)?;
        loading.read(root).map_err(|error| self.blame_damage(error))?;
        Ok(loading.report())
    }

    /// Fails if the document has no checksum, and is cut off or is otherwise not one whole value.
    fn require_whole(&self) -> Result<()> {
        let is_whole = match self.format {
            _ if self.has_checksum => true,
            Format::Binary => is_binary_document(&self.bytes),
            Format::Json => serde_json::from_slice::<IgnoredAny>(&self.bytes).is_ok(),
        };
        // A load takes longer, but says what is wrong and where.
        if is_whole { Ok(()) } else { self.load::<IgnoredAny>().map(drop) }
    }

    /// The error to give for a failed read.
    #[cold]
    pub(crate) fn blame_damage(&self, error: Error) -> Error {
        if self.has_checksum { error } else { blame_damage(error, &self.bytes) }
    }

    /// The bytes of the file, after any test load.
    pub fn pack(mut self) -> Result<Vec<u8>> {
        if let Some(summary) = self.summary() {
            summary.require_agreement(&self.settings, "take a summary with the settings of its save")?;
        }
        let compressed = self.compressed.take();
        let summary = self.summary().map(|summary| (summary.format, &summary.bytes[..]));
        self.settings.check_size((self.bytes.len() + summary.map_or(0, |(_, bytes)| bytes.len())) as u64)?;
        let packed = container::pack((self.format, &self.bytes), compressed, summary, &self.settings)?;
        let file = match packed {
            // The file has a copy of the document, so the check can have the memory of the original.
            Some(file) if container::ends_with_document(&file) => {
                let (document, spare) =
                    (&file[file.len() - self.bytes.len()..], std::mem::take(&mut self.bytes));
                self.run_check(document, file.len(), spare)?;
                file
            }
            Some(file) => {
                self.run_check(&self.bytes, file.len(), Vec::new())?;
                file
            }
            None => {
                self.run_check(&self.bytes, self.bytes.len(), Vec::new())?;
                std::mem::take(&mut self.bytes)
            }
        };
        if let Some(summary) = self.summary() {
            summary
                .run_check(&summary.bytes, summary.bytes.len(), Vec::new())
                .map_err(|error| error.with_hint("this is in the summary"))?;
        }
        Ok(file)
    }

    /// How far a load may expand a document depends on the size of its file, so the check needs `file_len`.
    fn run_check(&self, document: &[u8], file_len: usize, spare: Vec<u8>) -> Result<()> {
        let Some(check) = &self.check else { return Ok(()) };
        check.run(&self.settings, stored(self.format, document)?, file_len, spare)
    }

    /// Replaces the file at `path`, atomically.
    pub fn write(self, path: impl AsRef<Path>) -> Result<()> {
        self.write_file(path.as_ref())
    }

    fn write_file(self, path: &Path) -> Result<()> {
        let settings = self.settings.clone();
        let bytes = self.pack()?;
        if settings.options.keep_backup {
            back_up(path, &settings)?;
        }
        write_atomically(path, &bytes)
    }

    pub(crate) fn loading(&self, reports: bool) -> Result<Loading<'_>> {
        Ok(Loading::new(&self.settings, stored(self.format, &self.bytes)?, self.file_len, reports))
    }
}

fn stored(format: Format, document: &[u8]) -> Result<Stored<'_>> {
    match format {
        Format::Json => json::text_of(document).map(Stored::Json),
        Format::Binary => Ok(Stored::Binary(document)),
    }
}

/// The file at `path`, and its length.
fn open_file(path: &Path) -> Result<(File, u64)> {
    let file = atomic::retry_while_busy(|| File::open(path)).map_err(|error| read_error(path, error))?;
    let len = file.metadata().map_or(0, |metadata| metadata.len());
    Ok((file, len))
}

#[cold]
fn read_error(path: &Path, error: std::io::Error) -> Error {
    Error::io(format_args!("read {}", path.display()), error)
}

#[cold]
fn in_file(path: &Path, error: Error) -> Error {
    let (kind, message) = (error.kind(), format!("{}: {}", path.display(), error.message()));
    error.reworded(kind, message)
}

const NO_DOCUMENT: &str = "it is neither a container nor a whole document";

/// A container whose header has been overwritten passes for a bare document, which then fits no type
/// or key. That is no fault of theirs.
#[cold]
fn blame_damage(error: Error, bare: &[u8]) -> Error {
    match error.kind() {
        _ if !is_damaged(bare) => error,
        ErrorKind::Syntax => {
            let damage = container::corrupt(format_args!("{NO_DOCUMENT} ({})", error.message()));
            error.reworded(ErrorKind::Corrupt, damage.message())
        }
        _ => container::corrupt(NO_DOCUMENT),
    }
}

impl std::fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Snapshot")
            .field("format", &self.format)
            .field("len", &self.bytes.len())
            .finish_non_exhaustive()
    }
}

/// Replaces the file at `path` with `bytes` as `save` does: a crash leaves the old file or the new.
pub fn write_atomically(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    let path = path.as_ref();
    atomic::replace(path, bytes, path)
        .map_err(|error| Error::io(format_args!("write {}", path.display()), error))
}

/// Whether a file's bytes are a whole save, under any key and of any type.
fn is_intact(file: &[u8], settings: &Settings) -> bool {
    if container::resembles(file) {
        return container::verify(file).is_ok();
    }
    let keyless = Settings::default().max_input(settings.options.max_input);
    Snapshot::open(file.to_vec(), &keyless).and_then(|save| save.require_whole()).is_ok()
}

/// A damaged file is not kept, since the backup that it would replace may be the only good save.
fn back_up(path: &Path, settings: &Settings) -> Result<()> {
    if !path.is_file() {
        return Ok(());
    }
    let (backup, doing) = (backup_path(path), format!("back up {}", path.display()));
    let old = atomic::retry_while_busy(|| std::fs::read(path)).map_err(|error| Error::io(&doing, error))?;
    if !is_intact(&old, settings) && backup.exists() {
        return Ok(());
    }
    atomic::replace(&backup, &old, path).map_err(|error| Error::io(&doing, error))
}

impl Settings {
    /// Saves `value` at `path`, after checking that it loads as what was saved. If this fails or the
    /// process dies, the old file is left whole.
    ///
    /// The check builds and drops a copy of the value. See [`Settings::check_shape`].
    ///
    /// # Errors
    ///
    /// Those of [`Settings::serialize`] and of the test load, and [`Io`](crate::ErrorKind::Io).
    pub fn save<T: Serialize + DeserializeOwned>(&self, path: impl AsRef<Path>, value: &T) -> Result<()> {
        self.snapshot(value)?.write(path)
    }

    /// As [`Settings::save`], without the test load.
    pub fn save_unchecked<T: Serialize + ?Sized>(&self, path: impl AsRef<Path>, value: &T) -> Result<()> {
        self.snapshot_unchecked(value)?.write(path)
    }

    /// Loads a save file in either format, whatever these settings' own.
    ///
    /// # Errors
    ///
    /// Those of [`Settings::deserialize`], and [`Io`](crate::ErrorKind::Io), [`Corrupt`](crate::ErrorKind::Corrupt),
    /// [`Key`](crate::ErrorKind::Key) and [`Unsupported`](crate::ErrorKind::Unsupported).
    pub fn load<T: DeserializeOwned>(&self, path: impl AsRef<Path>) -> Result<T> {
        Snapshot::read(path, self)?.load()
    }

    /// As [`Settings::load`], and says which steps ran and which stored fields no type took.
    pub fn load_with_report<T: DeserializeOwned>(&self, path: impl AsRef<Path>) -> Result<(T, Report)> {
        self.load_seed_with_report(PhantomData, path)
    }

    /// The bytes that [`Settings::save`] would write, for a cloud save or a console's storage.
    pub fn pack<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Vec<u8>> {
        self.snapshot(value)?.pack()
    }

    /// As [`Settings::load`], from a file's bytes.
    pub fn unpack<T: DeserializeOwned>(&self, bytes: &[u8]) -> Result<T> {
        Snapshot::open(bytes.to_vec(), self)?.load()
    }

    /// Serializes `value` now, and leaves the rest of a save to [`Snapshot::write`].
    pub fn snapshot<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Snapshot> {
        self.take_snapshot(&|writer| value.serialize(writer), Some(test_load::<T>))
    }

    /// As [`Settings::snapshot`], with no test load to come.
    pub fn snapshot_unchecked<T: Serialize + ?Sized>(&self, value: &T) -> Result<Snapshot> {
        self.take_snapshot(&|writer| value.serialize(writer), None)
    }

    pub(crate) fn take_snapshot(&self, root: WriteRoot<'_>, test_load: Option<TestLoad>) -> Result<Snapshot> {
        let mut bytes = Vec::new();
        let check = match test_load {
            Some(test_load) => Some(Check::write(self, &mut bytes, root, test_load)?),
            None => self.write(&mut bytes, None, root).map(|()| None)?,
        };
        Ok(Snapshot { check, ..Snapshot::from_bytes(bytes, self.options.format, self) })
    }

    /// Encrypts saves with `key` and XChaCha20-Poly1305, and refuses to load any that is not.
    #[cfg(feature = "encryption")]
    #[must_use]
    pub fn encryption_key(self, key: [u8; 32]) -> Self {
        // The key is for no type in particular.
        self.extend(|extensions| extensions.insert(std::any::TypeId::of::<()>(), SecretKey::new(key)))
    }
}
