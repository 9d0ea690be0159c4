// The types of the workloads. `records.rs` includes them twice: plain, and marked.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

declare! {
    #[derive(Copy, Default)]
    ForyEnum enum Rarity { #[default] Common, Uncommon, Rare, Legendary }

    ForyStruct struct Record {
        pub id: u32, pub kind: u8, pub level: u16, pub health: i32, pub x: f32, pub y: f32, pub alive: bool,
        pub owner: u64,
    }

    ForyStruct struct Item {
        pub name: String, pub count: u16, pub durability: Option<f32>, pub rarity: Rarity,
        pub enchantment: Option<String>,
    }
    ForyStruct struct Player {
        pub name: String, pub level: u32, pub experience: u64, pub position: Vec3, pub guild: Option<String>,
        pub inventory: Vec<Item>, pub quests_done: Vec<u32>, pub hardcore: bool,
    }

    ForyStruct struct Vec3 { pub x: f32, pub y: f32, pub z: f32 }
    ForyStruct struct Triangle { pub v0: Vec3, pub v1: Vec3, pub v2: Vec3, pub normal: Vec3 }

    ForyStruct struct Arrays { pub heights: Vec<f32>, pub tiles: Vec<u16>, pub fog: Vec<u8>, pub stamps: Vec<u64> }
    ForyStruct struct Maps { pub by_name: HashMap<String, u32>, pub by_id: HashMap<u32, Vec3> }
    ForyStruct struct Message {
        pub sender: String, pub text: String, pub tick: u64, pub position: Vec3, pub urgent: bool,
    }

    ForyStruct struct Square { pub terrain: u8, pub height: i16, pub owner: u16, pub explored: bool }
    ForyStruct struct Chunk { pub x: i32, pub y: i32, pub squares: Vec<Square> }

    ForyUnion enum Order {
        Wait,
        Walk { x: f32, y: f32, speed: u8 },
        Attack { target: u32, damage: u16, critical: bool },
        Say(String),
        Trade(u32, u16),
    }

    #[serde(rename_all = "camelCase")]
    ForyStruct struct Block {
        id: u32, name: String, display_name: String, hardness: f32, resistance: f32, stack_size: u8, diggable: bool,
        material: String, transparent: bool, emit_light: u8, filter_light: u8, default_state: u32, min_state_id: u32,
        max_state_id: u32, states: Vec<BlockState>, harvest_tools: Option<BTreeMap<String, bool>>, drops: Vec<u32>,
        bounding_box: String,
    }
    ForyStruct struct BlockState {
        name: String, #[serde(rename = "type")] kind: String, num_values: u32, values: Option<Vec<String>>,
    }

    ForyStruct struct Canada { features: Vec<Feature> }
    ForyStruct struct Feature { properties: HashMap<String, String>, geometry: Geometry }
    ForyStruct struct Geometry { #[serde(rename = "type")] kind: String, coordinates: Vec<Vec<[f64; 2]>> }

    ForyStruct struct Quest {
        pub title: String, pub giver: Option<u32>, pub reward: Rarity, pub stages: Vec<Stage>,
        pub flags: BTreeMap<String, bool>,
    }
    ForyStruct struct Stage { pub text: String, pub goal: u32, pub progress: u32, pub marker: Option<Vec3> }

    ForyStruct struct Track { pub bone: String, pub keys: Vec<Keyframe> }
    ForyStruct struct Keyframe { pub frame: u32, pub turn: [f32; 4], pub shift: Vec3, pub eased: bool }
}

declare! {
    struct Body { pub place: glam::Vec3, pub turn: glam::Quat, pub velocity: glam::Vec3 }
}

/// The save format of OpenCiv3.
pub mod openciv3 {
    use super::{BTreeMap, Deserialize, Serialize};

    macro_rules! stored {
        ($(struct $name:ident $fields:tt)*) => {
            declare! { $(#[serde(rename_all = "camelCase", deny_unknown_fields)] ForyStruct struct $name $fields)* }
        };
    }

    include!("../../examples/openciv3/types.rs");
}
