//! Stores asset handles by their paths. Needs the `asset` feature, which is on by default.
//!
//! ```
//! # use bevy_asset::{Asset, Handle};
//! # use bevy_ecs::prelude::*;
//! # #[derive(Asset, bevy_reflect::TypePath)] struct Image;
//! #[derive(Component, serde::Serialize, serde::Deserialize)]
//! struct Portrait {
//!     #[serde(with = "scylla_ser_bevy::asset")]
//!     image: Handle<Image>,
//! }
//! ```
//!
//! A load asks the world's `AssetServer` for each path. A handle to an asset that was made at run time has no path,
//! and fails the save.

use std::any::TypeId;
use std::cell::RefCell;

use bevy_asset::uuid::Uuid;
use bevy_asset::{Asset, AssetPath, AssetServer, Handle, UntypedHandle};
use bevy_platform::collections::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

/// For `#[serde(with = "scylla_ser_bevy::asset")]`.
///
/// # Errors
///
/// If a handle has no path that would load.
pub fn serialize<H: Handles, S: Serializer>(handles: &H, serializer: S) -> Result<S::Ok, S::Error> {
    handles.to_stored().map_err(ser::Error::custom)?.serialize(serializer)
}

/// For `#[serde(with = "scylla_ser_bevy::asset")]`.
///
/// # Errors
///
/// If the world has no `AssetServer`, or that refuses a path.
pub fn deserialize<'de, H: Handles, D: Deserializer<'de>>(deserializer: D) -> Result<H, D::Error> {
    H::from_stored(H::Stored::deserialize(deserializer)?).map_err(de::Error::custom)
}

/// A handle that is stored by its path with no attribute, for use inside a map or any other container.
#[derive(Serialize, Deserialize)]
#[serde(transparent, bound = "")]
pub struct ByPath<A: Asset>(#[serde(with = "self")] pub Handle<A>);

impl<A: Asset> Clone for ByPath<A> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<A: Asset> std::fmt::Debug for ByPath<A> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

/// A `Handle`, or an `Option` or `Vec` of them.
pub trait Handles: Sized {
    #[doc(hidden)]
    type Stored: Serialize + DeserializeOwned;

    #[doc(hidden)]
    fn to_stored(&self) -> Result<Self::Stored, String>;

    #[doc(hidden)]
    fn from_stored(stored: Self::Stored) -> Result<Self, String>;
}

#[doc(hidden)]
#[derive(Serialize, Deserialize)]
pub enum StoredHandle {
    Path(String),
    Uuid(String),
}

impl<A: Asset> Handles for Handle<A> {
    type Stored = StoredHandle;

    fn to_stored(&self) -> Result<StoredHandle, String> {
        if let Handle::Uuid(uuid, _) = self {
            return Ok(StoredHandle::Uuid(uuid.to_string()));
        }
        let Some(path) = self.path() else {
            return Err(
                "this asset was made at run time, so its handle has no path; save what it is made from, \
                and give the handle #[serde(skip)]"
                    .to_owned(),
            );
        };
        let text = path.to_string();
        // A file's name may have a `#`, which would be read back as the start of a label.
        if AssetPath::try_parse(&text).ok().as_ref() != Some(path) {
            return Err(format!("the asset path `{text}` would be read back as another"));
        }
        Ok(StoredHandle::Path(text))
    }

    fn from_stored(stored: StoredHandle) -> Result<Self, String> {
        match stored {
            StoredHandle::Uuid(text) => {
                Uuid::try_parse(&text).map(Self::from).map_err(|error| error.to_string())
            }
            StoredHandle::Path(path) => {
                // The source is taken out meanwhile, since a pool with no threads runs the asset's loader at once.
                let mut source =
                    SOURCE.take().ok_or("an asset's path loads only into a world with an AssetServer")?;
                let handle = source.load(path);
                SOURCE.set(Some(source));
                handle
            }
        }
    }
}

impl<H: Handles> Handles for Option<H> {
    type Stored = Option<H::Stored>;

    fn to_stored(&self) -> Result<Self::Stored, String> {
        self.as_ref().map(H::to_stored).transpose()
    }

    fn from_stored(stored: Self::Stored) -> Result<Self, String> {
        stored.map(H::from_stored).transpose()
    }
}

impl<H: Handles> Handles for Vec<H> {
    type Stored = Vec<H::Stored>;

    fn to_stored(&self) -> Result<Self::Stored, String> {
        self.iter().map(H::to_stored).collect()
    }

    fn from_stored(stored: Self::Stored) -> Result<Self, String> {
        stored.into_iter().map(H::from_stored).collect()
    }
}

/// Where handles come from during one save or load.
struct Source {
    server: AssetServer,
    /// Many entities share a path, and each call to the server takes a lock that the frame needs too.
    handles: HashMap<(TypeId, String), UntypedHandle>,
}

impl Source {
    fn load<A: Asset>(&mut self, path: String) -> Result<Handle<A>, String> {
        let key = (TypeId::of::<A>(), path);
        if let Some(handle) = self.handles.get(&key) {
            return Ok(handle.clone().typed());
        }
        let path = AssetPath::try_parse(&key.1).map_err(|error| error.to_string())?;
        let handle: Handle<A> = self.server.load(path);
        if handle.path().is_none() {
            return Err(format!("the AssetServer refuses the path `{}`", key.1));
        }
        self.handles.insert(key, handle.clone().untyped());
        Ok(handle)
    }
}

thread_local! {
    /// serde gives a `with` module no other way to get at the server.
    static SOURCE: RefCell<Option<Source>> = const { RefCell::new(None) };
}

/// While it lives, paths on this thread load through its server.
pub(crate) struct Scope {
    outer: Option<Source>,
}

impl Scope {
    pub fn enter(server: Option<AssetServer>) -> Self {
        Self { outer: SOURCE.replace(server.map(|server| Source { server, handles: HashMap::new() })) }
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        SOURCE.set(self.outer.take());
    }
}
