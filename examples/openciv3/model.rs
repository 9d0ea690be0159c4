//! The save format of the game OpenCiv3, as Rust types.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Declares the types with the C# game's names, and fails on any field that they lack. The
/// benchmarks use them too, and switch on `peers`.
macro_rules! stored {
    ($($(#[$attribute:meta])* struct $name:ident $fields:tt)*) => {$(
        $(#[$attribute])*
        #[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
        #[cfg_attr(feature = "peers", derive(fory::ForyStruct, savefile::prelude::Savefile))]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        pub struct $name $fields
    )*};
}

stored! {
    struct Save { version: String, pub game_data: GameData }

    struct GameData {
        turn: i32, pub map: Map, map_units: Vec<String>, rng: Empty, players: Vec<String>,
        terrain_types: Vec<Terrain>, resources: Vec<Resource>, unit_prototypes: BTreeMap<String, Unit>,
        cities: Vec<String>, experience_levels: Vec<Experience>, default_experience_level_key: String,
        fortification_bonus: Bonus, river_crossing_bonus: Bonus, city_level1_defense_bonus: Bonus,
        city_level2_defense_bonus: Bonus, city_level3_defense_bonus: Bonus,
        heal_rate_in_friendly_field: i32, heal_rate_in_neutral_field: i32, heal_rate_in_hostile_field: i32,
        heal_rate_in_city: i32,
    }

    struct Map {
        num_tiles_wide: i32, num_tiles_tall: i32, pub tiles: Vec<Tile>, relative_mod_path: String,
        wrap_horizontally: bool, wrap_vertically: bool, terrain_types: Vec<String>, barbarian_camps: Vec<String>,
    }

    struct Tile {
        base_terrain_type_key: String, overlay_terrain_type_key: String, resource_key: String,
        neighbors: Empty, extra_info: ExtraInfo, x_coordinate: i32, y_coordinate: i32,
        city_at_tile: Option<String>, person_working_tile: Option<String>, has_barbarian_camp: bool,
        units_on_tile: Vec<String>, is_bonus_shield: bool, is_snow_capped: bool, is_pine_forest: bool,
        river_north: bool, river_northeast: bool, river_east: bool, river_southeast: bool,
        river_south: bool, river_southwest: bool, river_west: bool, river_northwest: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        overlays: Option<Overlays>,
    }

    struct Empty {}

    struct ExtraInfo {
        #[serde(rename = "baseTerrainFileID")]
        base_terrain_file_id: i32,
        #[serde(rename = "baseTerrainImageID")]
        base_terrain_image_id: i32,
    }

    struct Overlays {
        road: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        railroad: Option<bool>,
    }

    struct Bonus { description: String, amount: f64 }

    struct Terrain {
        key: String, display_name: String, base_food_production: i32, base_shield_production: i32,
        base_commerce_production: i32, movement_cost: i32, allow_cities: bool, defense_bonus: Bonus,
    }

    struct Resource {
        key: String, index: i32, icon: i32, food_bonus: i32, shields_bonus: i32, commerce_bonus: i32,
        category: i32, appearance_ratio: i32, disappearance_ratio: i32, name: String, civilopedia_entry: String,
    }

    struct Unit {
        name: String, shield_cost: i32, population_cost: i32, attack: i32, defense: i32, bombard: i32,
        movement: i32, icon_index: i32, categories: Vec<String>, actions: Vec<String>, attributes: Vec<String>,
    }

    struct Experience { key: String, display_name: String, base_hit_points: i32, retreat_chance: f64, promotion_chance: f64 }
}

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
