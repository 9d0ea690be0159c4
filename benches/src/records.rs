//! Generated workloads.

use fastrand::Rng;

pub use plain::*;

/// Types with serde's derives, and with those of the peers.
pub mod plain {
    macro_rules! declare {
        ($(struct $name:ident $body:tt)*) => {$(
            #[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
            pub struct $name $body
        )*};
        ($(#[$attribute:meta])* ForyUnion enum $name:ident { $($variants:tt)* } $($rest:tt)*) => {
            #[derive(Serialize, Deserialize, fory::ForyUnion, savefile::prelude::Savefile, Debug, PartialEq, Clone)]
            pub enum $name { #[fory(default)] $($variants)* }
            declare!($($rest)*);
        };
        ($(#[$attribute:meta])* $fory:ident $kind:ident $name:ident $body:tt $($rest:tt)*) => {
            #[derive(Serialize, Deserialize, fory::$fory, savefile::prelude::Savefile, Debug, PartialEq, Clone)]
            $(#[$attribute])*
            pub $kind $name $body
            declare!($($rest)*);
        };
    }

    include!("types.rs");

    declare! {
        /// A [`Body`] for the peers that do not know glam.
        ForyStruct struct PeerBody { pub place: [f32; 3], pub turn: [f32; 4], pub velocity: [f32; 3] }
    }
}

/// The same types, marked.
pub mod marked {
    macro_rules! declare {
        ($(struct $name:ident $body:tt)+) => { declare!($(NoPeer struct $name $body)*); };
        ($($(#[$attribute:meta])* $fory:ident $kind:ident $name:ident $body:tt)*) => {$(
            #[scylla_ser::serializable]
            #[derive(Serialize, Deserialize, Debug, PartialEq, Clone)]
            $(#[$attribute])*
            pub $kind $name $body
        )*};
    }

    include!("types.rs");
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
        rarity: rarity(rng),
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

fn rarity(rng: &mut Rng) -> Rarity {
    [Rarity::Common, Rarity::Uncommon, Rarity::Rare, Rarity::Legendary][rng.usize(..4)]
}

pub fn triangle(rng: &mut Rng) -> Triangle {
    Triangle { v0: vec3(rng), v1: vec3(rng), v2: vec3(rng), normal: vec3(rng) }
}

pub fn arrays() -> Arrays {
    Arrays {
        heights: many(100_000, |rng| rng.f32()),
        tiles: many(100_000, |rng| rng.u16(..900)),
        fog: many(100_000, |rng| rng.u8(..)),
        stamps: many(20_000, |rng| rng.u64(..)),
    }
}

pub fn maps() -> Maps {
    Maps {
        by_name: many(20_000, |rng| (word(rng), rng.u32(..))),
        by_id: many(20_001, |rng| (rng.u32(..), vec3(rng))),
    }
}

pub fn message() -> Message {
    Message {
        sender: "Ada".into(),
        text: "Meet me at the north gate".into(),
        tick: 123_456,
        position: Vec3 { x: 1.5, y: -20.25, z: 300.0 },
        urgent: true,
    }
}

pub fn chunk(rng: &mut Rng) -> Chunk {
    let (x, y) = (rng.i32(-50..50), rng.i32(-50..50));
    let square = |_| Square {
        terrain: rng.u8(..20),
        height: rng.i16(-200..2000),
        owner: rng.u16(..8),
        explored: rng.bool(),
    };
    Chunk { x, y, squares: (0..32 * 32).map(square).collect() }
}

pub fn body(rng: &mut Rng) -> Body {
    let mut vector = || glam::Vec3::new(rng.f32(), rng.f32(), rng.f32()) * 100.0;
    Body { place: vector(), velocity: vector(), turn: glam::Quat::from_rotation_y(rng.f32()) }
}

pub fn peer_body(body: &Body) -> PeerBody {
    PeerBody { place: body.place.into(), turn: body.turn.into(), velocity: body.velocity.into() }
}

pub fn order(rng: &mut Rng) -> Order {
    match rng.u8(..10) {
        0 => Order::Wait,
        1..5 => Order::Walk { x: rng.f32() * 500.0, y: rng.f32() * 500.0, speed: rng.u8(..10) },
        5..8 => Order::Attack { target: rng.u32(..100_000), damage: rng.u16(..500), critical: rng.bool() },
        8 => Order::Say(word(rng)),
        _ => Order::Trade(rng.u32(..100_000), rng.u16(..100)),
    }
}

fn sentence(rng: &mut Rng) -> String {
    (0..rng.usize(2..9)).map(|_| word(rng)).collect::<Vec<_>>().join(" ")
}

pub fn quest(rng: &mut Rng) -> Quest {
    let stage = |rng: &mut Rng| Stage {
        text: sentence(rng),
        goal: rng.u32(..50),
        progress: rng.u32(..50),
        marker: rng.bool().then(|| vec3(rng)),
    };
    let flags = ["started", "tracked", "failed", "repeatable"];
    Quest {
        title: sentence(rng),
        giver: rng.bool().then(|| rng.u32(..5000)),
        reward: rarity(rng),
        stages: (0..rng.usize(1..6)).map(|_| stage(rng)).collect(),
        flags: flags[..rng.usize(..4)].iter().map(|flag| (flag.to_string(), rng.bool())).collect(),
    }
}

pub fn track(rng: &mut Rng) -> Track {
    let (bone, frames) = (word(rng), rng.u32(2..60));
    let key = |frame| Keyframe {
        frame,
        turn: std::array::from_fn(|_| rng.f32()),
        shift: vec3(rng),
        eased: rng.bool(),
    };
    Track { bone, keys: (0..frames).map(key).collect() }
}
