//! Generated workloads.

use std::collections::HashMap;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

/// Declares structs that every codec can store.
#[macro_export]
macro_rules! portable {
    ($($(#[$attribute:meta])* struct $name:ident $fields:tt)*) => {$(
        #[derive(Serialize, Deserialize, fory::ForyStruct, savefile::prelude::Savefile, Debug, PartialEq, Clone)]
        $(#[$attribute])*
        pub struct $name $fields
    )*};
}

#[derive(
    Serialize,
    Deserialize,
    fory::ForyEnum,
    savefile::prelude::Savefile,
    Debug,
    PartialEq,
    Clone,
    Copy,
    Default,
)]
pub enum Rarity {
    #[default]
    Common,
    Uncommon,
    Rare,
    Legendary,
}

portable! {
    struct Record { pub id: u32, pub kind: u8, pub level: u16, pub health: i32, pub x: f32, pub y: f32, pub alive: bool, pub owner: u64 }

    struct Item { name: String, count: u16, durability: Option<f32>, rarity: Rarity, enchantment: Option<String> }
    struct Player {
        name: String, level: u32, experience: u64, position: Vec3, guild: Option<String>,
        inventory: Vec<Item>, quests_done: Vec<u32>, hardcore: bool,
    }

    struct Vec3 { pub x: f32, pub y: f32, pub z: f32 }
    struct Triangle { pub v0: Vec3, pub v1: Vec3, pub v2: Vec3, pub normal: Vec3 }

    struct Arrays { pub heights: Vec<f32>, pub tiles: Vec<u16>, pub fog: Vec<u8>, pub stamps: Vec<u64> }
    struct Maps { pub by_name: HashMap<String, u32>, pub by_id: HashMap<u32, Vec3> }
    struct Message { pub sender: String, pub text: String, pub tick: u64, pub position: Vec3, pub urgent: bool }
}

pub fn word(rng: &mut Rng) -> String {
    (0..rng.usize(4..18)).map(|_| rng.lowercase()).collect()
}

pub fn many<T, C: FromIterator<T>>(count: usize, mut make: impl FnMut(&mut Rng) -> T) -> C {
    let mut rng = Rng::with_seed(count as u64);
    (0..count).map(|_| make(&mut rng)).collect()
}

pub fn vec3(rng: &mut Rng) -> Vec3 {
    Vec3 { x: rng.f32() * 100.0, y: rng.f32() * 100.0, z: rng.f32() * 100.0 }
}

pub fn record(rng: &mut Rng) -> Record {
    let (x, y) = (rng.f32() * 500.0, rng.f32() * 500.0);
    Record {
        id: rng.u32(..1_000_000),
        kind: rng.u8(..12),
        level: rng.u16(..100),
        health: rng.i32(..1000),
        x,
        y,
        alive: rng.bool(),
        owner: rng.u64(..5000),
    }
}

fn item(rng: &mut Rng) -> Item {
    Item {
        name: word(rng),
        count: rng.u16(1..100),
        durability: rng.bool().then(|| rng.f32()),
        rarity: [Rarity::Common, Rarity::Uncommon, Rarity::Rare, Rarity::Legendary][rng.usize(..4)],
        enchantment: (rng.u8(..4) == 0).then(|| word(rng)),
    }
}

pub fn player(rng: &mut Rng) -> Player {
    Player {
        name: word(rng),
        level: rng.u32(1..100),
        experience: rng.u64(..10_000_000),
        position: vec3(rng),
        guild: rng.bool().then(|| word(rng)),
        inventory: (0..rng.usize(..20)).map(|_| item(rng)).collect(),
        quests_done: (0..rng.usize(..30)).map(|_| rng.u32(..2000)).collect(),
        hardcore: rng.bool(),
    }
}
