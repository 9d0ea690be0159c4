//! Asset handles.

use std::collections::BTreeMap;

use bevy_app::TaskPoolPlugin;
use bevy_asset::{Asset, AssetApp, AssetPath, AssetPlugin, AssetServer, Assets, Handle};
use bevy_reflect::TypePath;
use scylla_ser_bevy::asset::ByPath;

use crate::common::*;

#[derive(Asset, TypePath)]
pub struct Picture;

#[serializable]
#[derive(Component, Serialize, Deserialize, Default)]
pub struct Album {
    #[serde(with = "scylla_ser_bevy::asset")]
    pub cover: Handle<Picture>,
    #[serde(with = "scylla_ser_bevy::asset")]
    pub pages: Vec<Option<Handle<Picture>>>,
    pub by_year: BTreeMap<u32, ByPath<Picture>>,
}

pub fn game_with_assets() -> App {
    let mut app = game();
    app.add_plugins((TaskPoolPlugin::default(), AssetPlugin::default())).init_asset::<Picture>();
    app.save_component::<Album>();
    app
}

pub fn picture(app: &App, path: impl Into<AssetPath<'static>>) -> Handle<Picture> {
    app.world().resource::<AssetServer>().load(path.into())
}

#[test]
fn handles_come_back_by_their_paths() {
    let mut old = game_with_assets();
    let album = Album {
        cover: picture(&old, "cover.png"),
        pages: vec![None, Some(picture(&old, "atlas.png#Page1")), Some(Handle::default())],
        by_year: [(1999, ByPath(picture(&old, "cover.png")))].into(),
    };
    old.spawn("album", album);
    let bytes = old.save();

    let mut new = game_with_assets();
    new.world_mut().commands().queue(LoadWorld::bytes(bytes.clone()));
    new.world_mut().wait_for_saves();
    let album = new.get::<Album>("album").unwrap();
    assert_eq!([&album.cover, &album.by_year[&1999].0], [&picture(&new, "cover.png"); 2]);
    assert_eq!(album.pages, [None, Some(picture(&new, "atlas.png#Page1")), Some(Handle::default())]);

    let error = game().save_component::<Album>().world_mut().load_from_bytes(&bytes).unwrap_err();
    assert_mentions(error.message(), &["AssetServer"]);
}

#[test]
fn a_handle_that_would_not_load_is_refused() {
    let refusal = |make: fn(&mut App) -> Handle<Picture>| {
        let mut app = game_with_assets();
        let cover = make(&mut app);
        app.spawn("album", Album { cover, ..Album::default() });
        app.refusal()
    };
    let made = refusal(|app| app.world_mut().resource_mut::<Assets<Picture>>().add(Picture));
    assert_mentions(&made, &["components.Album[0].value.cover", "no path"]);
    let ambiguous = refusal(|app| picture(app, AssetPath::from_path_buf("take #2.png".into())));
    assert_mentions(&ambiguous, &["would be read back as another"]);
}
