// The game's types. Whoever includes this file says by `stored!` what they derive.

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
