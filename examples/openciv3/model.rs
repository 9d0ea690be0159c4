//! The save format of the game OpenCiv3, as Rust types.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Declares the types with the C# game's names, and fails on any field that they lack.
macro_rules! stored {
    ($($(#[$attribute:meta])* struct $name:ident $fields:tt)*) => {$(
        $(#[$attribute])*
        #[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name $fields
    )*};
}

include!("types.rs");

/// The part of a later build's save that holds its tiles.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LaterSave {
    pub game_data: LaterGameData,
}

#[derive(Deserialize)]
pub struct LaterGameData {
    pub map: LaterMap,
}

#[derive(Deserialize)]
pub struct LaterMap {
    pub tiles: Vec<TileV2>,
}

/// A later tile, which keeps its eight rivers as bits.
#[scylla_ser::serializable(version = 2, alias = "Tile")]
#[migration(from = 1, to = 2, convert = |old: Tile| TileV2::from(old))]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub struct TileV2 {
    pub terrain: String,
    pub at: (i32, i32),
    pub rivers: u8,
}

impl From<Tile> for TileV2 {
    fn from(old: Tile) -> Self {
        let rivers = [
            old.river_north,
            old.river_northeast,
            old.river_east,
            old.river_southeast,
            old.river_south,
            old.river_southwest,
            old.river_west,
            old.river_northwest,
        ];
        let rivers = rivers.into_iter().fold(0, |bits, river| bits << 1 | u8::from(river));
        Self { terrain: old.base_terrain_type_key, at: (old.x_coordinate, old.y_coordinate), rivers }
    }
}
