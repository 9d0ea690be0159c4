//! The frame around a saved document and its summary, specified in docs/container-format.md.

use std::borrow::Cow;
use std::io::Read;

use byteorder::{ByteOrder, LittleEndian};
use crc32fast::Hasher;

use crate::error::{Error, ErrorKind, Result};
use crate::options::Format;
use crate::settings::Settings;
use crate::sniff::is_binary_document;

const MAGIC: [u8; 8] = *b"\xf9SCYLLA\n";
const VERSION: u8 = 1;

const JSON: u8 = 1;
const COMPRESSED: u8 = 2;
const ENCRYPTED: u8 = 4;
const SUMMARY: u8 = 8;
const JSON_SUMMARY: u8 = 16;

const VERSION_AT: usize = 8;
const FLAGS_AT: usize = 9;
const DOCUMENT_LEN_AT: usize = 10;
const BODY_LEN_AT: usize = 18;
const CHECKSUM_AT: usize = 26;
const HEADER_LEN: usize = 30;

// With a summary, the body begins with these.
const SUMMARY_LEN_AT: usize = 30;
const DOCUMENT_CHECKSUM_AT: usize = 34;
const SUMMARY_CHECKSUM_AT: usize = 38;
const SUMMARY_AT: usize = 42;

/// What a container holds.
pub(super) struct Contents {
    pub document: (Format, Vec<u8>),
    pub summary: Option<(Format, Vec<u8>)>,
    pub is_compressed: bool,
}

/// The most that a container adds to contents of this size.
pub(super) fn overhead(len: u64) -> u64 {
    len / 128 + 256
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
    let states_its_length = || {
        bytes.len() > HEADER_LEN
            && bytes[VERSION_AT] == VERSION
            && LittleEndian::read_u64(&bytes[BODY_LEN_AT..]) == (bytes.len() - HEADER_LEN) as u64
            && !is_binary_document(bytes)
    };
    MAGIC.starts_with(bytes) || matching >= MAGIC.len() - 1 || is_blank || states_its_length()
}

#[cold]
pub(super) fn corrupt(problem: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Corrupt, format_args!("the save is damaged: {problem}; restore it from a backup"))
}

fn hash(parts: &[&[u8]]) -> Hasher {
    let mut hasher = Hasher::new();
    parts.iter().for_each(|part| hasher.update(part));
    hasher
}

/// The container's checksum, as far as `start` goes.
fn checksum(start: &[u8]) -> Hasher {
    hash(&[&start[..CHECKSUM_AT], &start[HEADER_LEN..]])
}

/// `start` ends with the summary.
fn summary_checksum(start: &[u8]) -> u32 {
    hash(&[&start[..CHECKSUM_AT], &start[HEADER_LEN..SUMMARY_CHECKSUM_AT], &start[SUMMARY_AT..]]).finalize()
}

/// The container's checksum, from the `start` that ends with the summary and states the document's.
fn combined_checksum(start: &[u8], file_len: u64) -> u32 {
    let document = LittleEndian::read_u32(&start[DOCUMENT_CHECKSUM_AT..]);
    let mut hasher = checksum(start);
    hasher.combine(&Hasher::new_with_initial_len(document, file_len - start.len() as u64));
    hasher.finalize()
}

fn check_len(header: &[u8], file_len: u64) -> Result<()> {
    let stated = LittleEndian::read_u64(&header[BODY_LEN_AT..]);
    match file_len.saturating_sub(HEADER_LEN as u64) {
        found if found == stated => Ok(()),
        found => Err(corrupt(format_args!("it has {found} bytes after its header, which states {stated}"))),
    }
}

fn check_checksum(header: &[u8], computed: u32) -> Result<()> {
    match LittleEndian::read_u32(&header[CHECKSUM_AT..]) == computed {
        true => Ok(()),
        false => Err(corrupt("its checksum does not match")),
    }
}

/// Checks the frame, which every container version shares.
pub(super) fn verify(bytes: &[u8]) -> Result<()> {
    match bytes.len() {
        0 => return Err(corrupt("the file is empty")),
        1..HEADER_LEN => return Err(corrupt("it is cut off inside its header")),
        _ if !is_container(bytes) => return Err(corrupt("its first bytes are wrong")),
        len => check_len(bytes, len as u64)?,
    }
    check_checksum(bytes, checksum(bytes).finalize())
}

fn is_known(header: &[u8]) -> bool {
    let known = JSON | COMPRESSED | ENCRYPTED | SUMMARY;
    let flags = header[FLAGS_AT];
    header[VERSION_AT] == VERSION && flags <= if flags & SUMMARY == 0 { known } else { known | JSON_SUMMARY }
}

#[cfg(feature = "encryption")]
fn key(settings: &Settings) -> Option<&super::SecretKey> {
    settings.extensions.as_ref()?.get(std::any::TypeId::of::<()>())
}

#[cfg(not(feature = "encryption"))]
fn key(_: &Settings) -> Option<&()> {
    None
}

/// Also true if neither has a key.
pub(super) fn has_same_key(first: &Settings, second: &Settings) -> bool {
    key(first) == key(second)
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

/// The container for a document and its summary. Plain JSON alone needs none.
pub(super) fn pack(
    (format, document): (Format, &[u8]),
    compressed: Option<Vec<u8>>,
    summary: Option<(Format, &[u8])>,
    settings: &Settings,
) -> Result<Option<Vec<u8>>> {
    let flag = |set: bool, flag: u8| if set { flag } else { 0 };
    let flags = flag(format == Format::Json, JSON)
        | flag(settings.options.compress, COMPRESSED)
        | flag(key(settings).is_some(), ENCRYPTED)
        | summary.map_or(0, |(format, _)| SUMMARY | flag(format == Format::Json, JSON_SUMMARY));
    if flags == JSON {
        return Ok(None);
    }
    let mut start = vec![0; if summary.is_some() { SUMMARY_AT } else { HEADER_LEN }];
    start[..VERSION_AT].copy_from_slice(&MAGIC);
    (start[VERSION_AT], start[FLAGS_AT]) = (VERSION, flags);
    LittleEndian::write_u64(&mut start[DOCUMENT_LEN_AT..], document.len() as u64);
    if let Some((_, summary)) = summary {
        let summary = seal(summary.into(), &start[..BODY_LEN_AT], settings)?;
        let len = u32::try_from(summary.len()).map_err(|_| Error::data("a summary must be under 4 GiB"))?;
        LittleEndian::write_u32(&mut start[SUMMARY_LEN_AT..], len);
        start.extend_from_slice(&summary);
    }
    let stored =
        compressed.or_else(|| compress(document, settings)).map_or(Cow::Borrowed(document), Cow::Owned);
    let stored = seal(stored, &associated_data(&start), settings)?;

    let file_len = (start.len() + stored.len()) as u64;
    LittleEndian::write_u64(&mut start[BODY_LEN_AT..], file_len - HEADER_LEN as u64);
    let whole = if summary.is_some() {
        LittleEndian::write_u32(&mut start[DOCUMENT_CHECKSUM_AT..], crc32fast::hash(&stored));
        let own = summary_checksum(&start);
        LittleEndian::write_u32(&mut start[SUMMARY_CHECKSUM_AT..], own);
        combined_checksum(&start, file_len)
    } else {
        hash(&[&start[..CHECKSUM_AT], &stored]).finalize()
    };
    LittleEndian::write_u32(&mut start[CHECKSUM_AT..], whole);
    Ok(Some([&start[..], &stored].concat()))
}

/// The document as [`pack`] compresses it, if the settings say so.
#[cfg(feature = "compression")]
pub(super) fn compress(document: &[u8], settings: &Settings) -> Option<Vec<u8>> {
    settings.options.compress.then(|| lz4_flex::block::compress(document))
}

#[cfg(not(feature = "compression"))]
pub(super) fn compress(_: &[u8], _: &Settings) -> Option<Vec<u8>> {
    None
}

/// Whether a container that [`pack`] has made holds its document as it is.
pub(super) fn ends_with_document(container: &[u8]) -> bool {
    container[FLAGS_AT] & (COMPRESSED | ENCRYPTED) == 0
}

/// What the document's encryption vouches for, so that it cannot be given another save's summary.
fn associated_data(start: &[u8]) -> Vec<u8> {
    [&start[..BODY_LEN_AT], start.get(SUMMARY_AT..).unwrap_or_default()].concat()
}

pub(super) fn unpack(mut bytes: Vec<u8>, settings: &Settings) -> Result<Contents> {
    verify(&bytes)?;
    let (version, flags) = (bytes[VERSION_AT], bytes[FLAGS_AT]);
    if !is_known(&bytes) {
        let message = format!(
            "the save has container version {version} and flags {flags}, from a newer scylla_ser; update the game"
        );
        return Err(Error::new(ErrorKind::NewerVersion, message));
    }
    let document_len = LittleEndian::read_u64(&bytes[DOCUMENT_LEN_AT..]);
    settings.check_size(document_len)?;
    let (file_len, has_summary) = (bytes.len() as u64, flags & SUMMARY != 0);
    let start_len = if has_summary { summary_end(&bytes, file_len, settings)? } else { HEADER_LEN };
    let start: Vec<u8> = bytes.drain(..start_len).collect();
    let summary = has_summary.then(|| open_summary(&start, file_len, settings)).transpose()?;
    let stored = unseal(bytes, &associated_data(&start), settings)?;
    let is_compressed = flags & COMPRESSED != 0;
    let document = if is_compressed { decompress(&stored, document_len)? } else { stored };
    if document.len() as u64 != document_len {
        return Err(corrupt("its document is not of the stated length"));
    }
    Ok(Contents { document: (format_of(flags & JSON), document), summary, is_compressed })
}

fn format_of(json_flag: u8) -> Format {
    if json_flag == 0 { Format::Binary } else { Format::Json }
}

/// Where the summary ends in a file that begins with `start`.
fn summary_end(start: &[u8], file_len: u64, settings: &Settings) -> Result<usize> {
    let len = start.get(SUMMARY_LEN_AT..SUMMARY_AT).map(LittleEndian::read_u32);
    let end = len.map(|len| SUMMARY_AT as u64 + u64::from(len)).filter(|&end| end <= file_len);
    let end = end.ok_or_else(|| corrupt("its summary is longer than the file"))?;
    settings.check_size(end.saturating_sub(overhead(0)))?;
    usize::try_from(end).map_err(corrupt)
}

/// Checks all that `start` holds, which ends with the summary.
fn open_summary(start: &[u8], file_len: u64, settings: &Settings) -> Result<(Format, Vec<u8>)> {
    if LittleEndian::read_u32(&start[SUMMARY_CHECKSUM_AT..]) != summary_checksum(start) {
        return Err(corrupt("its summary's checksum does not match"));
    }
    check_checksum(start, combined_checksum(start, file_len))?;
    let summary = unseal(start[SUMMARY_AT..].to_vec(), &start[..BODY_LEN_AT], settings)?;
    Ok((format_of(start[FLAGS_AT] & JSON_SUMMARY), summary))
}

/// Reads a file up to the end of its summary. `None` if its header announces none that we can read,
/// which only the whole file can confirm.
pub(super) fn read_summary(
    file: &mut dyn Read,
    file_len: u64,
    settings: &Settings,
) -> Result<Option<(Format, Vec<u8>)>> {
    let mut start = Vec::with_capacity(SUMMARY_AT);
    let mut read_to = |start: &mut Vec<u8>, end: usize| {
        start.reserve(end - start.len());
        let read = file.take((end - start.len()) as u64).read_to_end(start);
        read.map(|_| start.len() == end).map_err(|error| Error::io("read the summary", error))
    };
    let is_whole = read_to(&mut start, SUMMARY_AT)?;
    if !(is_whole && is_container(&start) && is_known(&start) && start[FLAGS_AT] & SUMMARY != 0) {
        return Ok(None);
    }
    check_len(&start, file_len)?;
    let end = summary_end(&start, file_len, settings)?;
    read_to(&mut start, end)?.then(|| open_summary(&start, file_len, settings)).transpose()
}

#[cfg_attr(not(feature = "encryption"), expect(unused_variables))]
fn seal<'a>(plain: Cow<'a, [u8]>, associated: &[u8], settings: &Settings) -> Result<Cow<'a, [u8]>> {
    #[cfg(feature = "encryption")]
    if let Some(key) = key(settings) {
        return key.seal(associated, &plain).map(Cow::Owned);
    }
    Ok(plain)
}

/// `associated` begins with the header, which says whether `stored` is encrypted.
fn unseal(stored: Vec<u8>, associated: &[u8], settings: &Settings) -> Result<Vec<u8>> {
    match associated[FLAGS_AT] & ENCRYPTED {
        0 => refuse_if_keyed(settings).map(|()| stored),
        _ => decrypt(associated, &stored, settings),
    }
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
