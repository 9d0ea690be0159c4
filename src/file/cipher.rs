//! Authenticated encryption of a container's body: a random nonce, then the ciphertext and its tag.

use chacha20poly1305::aead::{Aead, Generate, KeyInit, Payload};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};

use crate::error::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(crate) struct SecretKey(XChaCha20Poly1305);

/// The cipher does not give its key back, so this compares the tags of an empty message, which go nowhere else.
impl PartialEq for SecretKey {
    fn eq(&self, other: &Self) -> bool {
        let tag = |key: &Self| key.0.encrypt(&XNonce::default(), &b""[..]).ok();
        tag(self) == tag(other)
    }
}

impl SecretKey {
    pub fn new(key: [u8; 32]) -> Self {
        Self(XChaCha20Poly1305::new(&key.into()))
    }

    pub fn seal(&self, header: &[u8], plain: &[u8]) -> Result<Vec<u8>> {
        let nonce = XNonce::try_generate()
            .map_err(|error| Error::io("get a random nonce", std::io::Error::other(error.to_string())))?;
        let sealed = self.0.encrypt(&nonce, Payload { msg: plain, aad: header });
        Ok([&nonce[..], &sealed.map_err(|_| Error::data("the save is too large to encrypt"))?].concat())
    }

    /// The checksum has matched by now, so a failure is no accident.
    pub fn open(&self, header: &[u8], body: &[u8]) -> Result<Vec<u8>> {
        let opened = body.split_first_chunk::<24>().and_then(|(nonce, sealed)| {
            self.0.decrypt(nonce.into(), Payload { msg: sealed, aad: header }).ok()
        });
        opened.ok_or_else(|| {
            Error::new(
                ErrorKind::Key,
                "wrong key: the save was encrypted with another one, or was tampered with",
            )
        })
    }
}
