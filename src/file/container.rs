//! The frame around a saved document, specified in docs/files.md.

use byteorder::{ByteOrder, LittleEndian};

use crate::error::{Error, ErrorKind, Result};
use crate::options::Format;
use crate::settings::Settings;
use crate::sniff::is_binary_document;

const MAGIC: [u8; 8] = *b"\xf9SCYLLA\n";
const VERSION: u8 = 1;

const JSON: u8 = 1;
const COMPRESSED: u8 = 2;
const ENCRYPTED: u8 = 4;

const VERSION_AT: usize = 8;
const FLAGS_AT: usize = 9;
const DOCUMENT_LEN_AT: usize = 10;
const BODY_LEN_AT: usize = 18;
const CHECKSUM_AT: usize = 26;
const HEADER_LEN: usize = 30;

/// The most that a container adds to a document of this size.
pub(super) fn overhead(document_len: u64) -> u64 {
    document_len / 128 + 128
}

pub(crate) fn is_container(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC)
}

/// Also true of a container that is cut off within its magic, and of a file whose start is damaged.
pub(super) fn resembles(bytes: &[u8]) -> bool {
    let matching = bytes.iter().zip(MAGIC).filter(|&(&byte, magic)| byte == magic).count();
    // A crash leaves zeros in a sector that was never written, and flash memory leaves ones. No
    // document begins so, and what follows may be intact.
    let is_blank = matches!(bytes, [0, 0, ..] | [0xff, 0xff, ..]);
    let states_its_length = bytes.len() > HEADER_LEN
        && bytes[VERSION_AT] == VERSION
        && LittleEndian::read_u64(&bytes[BODY_LEN_AT..]) == (bytes.len() - HEADER_LEN) as u64
        && !is_binary_document(bytes);
    MAGIC.starts_with(bytes) || matching >= MAGIC.len() - 1 || is_blank || states_its_length
}

#[cold]
pub(super) fn corrupt(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Corrupt, format_args!("the save is damaged: {problem}; restore it from a backup"))
}

fn checksum(container: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&container[..CHECKSUM_AT]);
    hasher.update(&container[HEADER_LEN..]);
    hasher.finalize()
}

/// Checks the frame, which every container version shares.
pub(super) fn verify(bytes: &[u8]) -> Result<()> {
    let Some(body_len) = bytes.len().checked_sub(HEADER_LEN) else {
        return Err(corrupt(if bytes.is_empty() {
            "the file is empty"
        } else {
            "it is cut off inside its header"
        }));
    };
    let stated = LittleEndian::read_u64(&bytes[BODY_LEN_AT..]);
    if !is_container(bytes) {
        Err(corrupt("its first bytes are wrong"))
    } else if stated != body_len as u64 {
        Err(corrupt(format_args!("it has {body_len} bytes after its header, which states {stated}")))
    } else if LittleEndian::read_u32(&bytes[CHECKSUM_AT..]) != checksum(bytes) {
        Err(corrupt("its checksum does not match"))
    } else {
        Ok(())
    }
}

#[cfg(feature = "encryption")]
fn key(settings: &Settings) -> Option<&super::SecretKey> {
    settings.extensions.as_ref()?.get(std::any::TypeId::of::<()>())
}

#[cfg(not(feature = "encryption"))]
fn key(_: &Settings) -> Option<&()> {
    None
}

/// Otherwise anyone could replace an encrypted save with a plain one.
pub(super) fn refuse_if_keyed(settings: &Settings) -> Result<()> {
    if key(settings).is_none() {
        return Ok(());
    }
    Err(Error::new(
        ErrorKind::Key,
        "a key was given, but the save is not encrypted; load it with settings that have no key",
    ))
}

/// The container for a document. Plain JSON needs none.
pub(super) fn pack(format: Format, document: &[u8], settings: &Settings) -> Result<Option<Vec<u8>>> {
    let flag = |set: bool, flag: u8| if set { flag } else { 0 };
    let flags = flag(format == Format::Json, JSON)
        | flag(settings.options.compress, COMPRESSED)
        | flag(key(settings).is_some(), ENCRYPTED);
    if flags == JSON {
        return Ok(None);
    }
    let mut header = [0; HEADER_LEN];
    header[..VERSION_AT].copy_from_slice(&MAGIC);
    (header[VERSION_AT], header[FLAGS_AT]) = (VERSION, flags);
    LittleEndian::write_u64(&mut header[DOCUMENT_LEN_AT..], document.len() as u64);
    let body = std::borrow::Cow::Borrowed(document);
    #[cfg(feature = "compression")]
    let body = if settings.options.compress { lz4_flex::block::compress(&body).into() } else { body };
    #[cfg(feature = "encryption")]
    let body = match key(settings) {
        Some(key) => key.seal(&header[..BODY_LEN_AT], &body)?.into(),
        None => body,
    };
    LittleEndian::write_u64(&mut header[BODY_LEN_AT..], body.len() as u64);
    let mut container = [&header[..], &body].concat();
    let checksum = checksum(&container);
    LittleEndian::write_u32(&mut container[CHECKSUM_AT..], checksum);
    Ok(Some(container))
}

pub(super) fn unpack(mut bytes: Vec<u8>, settings: &Settings) -> Result<(Format, Vec<u8>)> {
    verify(&bytes)?;
    let (version, flags) = (bytes[VERSION_AT], bytes[FLAGS_AT]);
    if version != VERSION || flags > JSON | COMPRESSED | ENCRYPTED {
        let message = format!(
            "the save has container version {version} and flags {flags}, from a newer scylla_ser; update the game"
        );
        return Err(Error::new(ErrorKind::NewerVersion, message));
    }
    let document_len = LittleEndian::read_u64(&bytes[DOCUMENT_LEN_AT..]);
    settings.check_size(document_len)?;
    let header: Vec<u8> = bytes.drain(..HEADER_LEN).collect();
    let body = match flags & ENCRYPTED {
        0 => refuse_if_keyed(settings).map(|()| bytes)?,
        _ => decrypt(&header[..BODY_LEN_AT], &bytes, settings)?,
    };
    let document = if flags & COMPRESSED == 0 { body } else { decompress(&body, document_len)? };
    if document.len() as u64 != document_len {
        return Err(corrupt("its document is not of the stated length"));
    }
    Ok((if flags & JSON == 0 { Format::Binary } else { Format::Json }, document))
}

#[cfg(feature = "encryption")]
fn decrypt(header: &[u8], body: &[u8], settings: &Settings) -> Result<Vec<u8>> {
    let missing =
        || Error::new(ErrorKind::Key, "the save is encrypted; give its key with Settings::encryption_key");
    key(settings).ok_or_else(missing)?.open(header, body)
}

#[cfg(feature = "compression")]
fn decompress(body: &[u8], len: u64) -> Result<Vec<u8>> {
    // LZ4 expands at most 255 times, so a false length cannot make us reserve much.
    let len = usize::try_from(len).ok().filter(|&len| len / 256 <= body.len());
    let len = len.ok_or_else(|| corrupt("its stated length is more than its data can hold"))?;
    lz4_flex::block::decompress(body, len).map_err(corrupt)
}

#[cfg(not(all(feature = "encryption", feature = "compression")))]
fn needs_feature(state: &str, feature: &str) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format_args!("the save is {state}; build scylla_ser with its `{feature}` feature"),
    )
}

#[cfg(not(feature = "encryption"))]
fn decrypt(_: &[u8], _: &[u8], _: &Settings) -> Result<Vec<u8>> {
    Err(needs_feature("encrypted", "encryption"))
}

#[cfg(not(feature = "compression"))]
fn decompress(_: &[u8], _: u64) -> Result<Vec<u8>> {
    Err(needs_feature("compressed", "compression"))
}
