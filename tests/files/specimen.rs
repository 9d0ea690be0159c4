//! The types and values in `tests/frozen`, which also seed the fuzzer. The files never change, so
//! a change here must still load them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::rc::{Rc, Weak};

use scylla_ser::{polymorphic, serializable};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

#[derive(Serialize, Deserialize, Debug, PartialEq, Eq, PartialOrd, Ord, Clone)]
pub enum Order {
    Wait,
    Say(String),
    Move(i8, i8),
    Attack { target: u16 },
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(untagged)]
pub enum Loose {
    Count(u32),
    Named { name: String },
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub struct Point {
    x: i32,
    y: f32,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[expect(clippy::type_complexity, reason = "one of each, side by side")]
pub struct Plain {
    flags: (bool, bool, ()),
    unsigned: (u8, u16, u32, u64, u128),
    signed: (i8, i16, i32, i64, i128),
    floats: (f32, f64, f64, f64, f32),
    texts: (char, String, String),
    bytes: ByteBuf,
    options: Vec<Option<Option<u8>>>,
    narrow_runs: (Vec<u8>, Vec<i8>, Vec<i16>, Vec<u16>, Vec<f32>),
    wide_runs: (Vec<i32>, Vec<u32>, Vec<i64>, Vec<u64>, Vec<f64>),
    points: Vec<Point>,
    orders: Vec<Order>,
    by_order: BTreeMap<Order, bool>,
    by_place: BTreeMap<(i8, Option<u8>), u8>,
    by_name: BTreeMap<String, u8>,
    loose: Vec<Loose>,
}

pub fn plain() -> Plain {
    let orders = [Order::Wait, Order::Say("hi".into()), Order::Move(-1, 1), Order::Attack { target: 7 }];
    Plain {
        flags: (false, true, ()),
        unsigned: (5, u16::MAX, u32::MAX, u64::MAX, u128::MAX),
        signed: (i8::MIN, i16::MIN, i32::MIN, i64::MIN, i128::MIN),
        floats: (0.1, 0.1, 0.0, 1.5, f32::NEG_INFINITY),
        texts: ('é', "short".into(), "a line that is too long for a short tag\n".into()),
        bytes: ByteBuf::from([0, 255]),
        options: vec![None, Some(None), Some(Some(1))],
        narrow_runs: (vec![1, 255], vec![-1, 1], vec![i16::MIN], vec![u16::MAX], vec![0.5, -2.25]),
        wide_runs: (vec![i32::MIN], vec![u32::MAX], vec![i64::MIN], vec![u64::MAX], vec![0.1, 1e300]),
        points: (0..9).map(|x| Point { x, y: 0.5 }).collect(),
        orders: orders.iter().cycle().take(12).cloned().collect(),
        by_order: orders.into_iter().zip([true, false, true, false]).collect(),
        by_place: [((-1, None), 1), ((2, Some(3)), 2)].into(),
        by_name: [("$id", 1), ("$$type", 2), ("plain", 3)].map(|(name, n)| (name.to_owned(), n)).into(),
        loose: vec![Loose::Count(1), Loose::Named { name: "x".into() }],
    }
}

#[polymorphic]
pub trait Loot: Debug {}

#[serializable(version = 2, alias = "Blade")]
#[migration(from = 1, to = 2, edit = |blade| _ = blade.rename("dmg", "damage"))]
#[derive(Serialize, Deserialize, Debug)]
pub struct Sword {
    damage: u32,
}

#[derive(Serialize, Deserialize, Debug)]
pub struct Coins(u64);

#[polymorphic]
impl Loot for Sword {}

#[polymorphic]
impl Loot for Coins {}

pub type Link = Rc<RefCell<Room>>;

#[serializable(version = 3)]
#[migration(from = 1, to = 2, edit = |room| _ = room.rename("title", "name"))]
#[migration(from = 2, to = 3, adds = [], with = |room| room)]
#[derive(Serialize, Deserialize, Default)]
pub struct Room {
    pub name: Rc<str>,
    pub parent: Weak<RefCell<Room>>,
    pub exits: Vec<Link>,
}

#[serializable]
#[derive(Serialize, Deserialize)]
pub struct World {
    pub rooms: Vec<Link>,
    pub loot: Vec<Box<dyn Loot>>,
    pub relics: Vec<Rc<dyn Loot>>,
}

impl Drop for World {
    /// Opens the cycles, which would otherwise leak.
    fn drop(&mut self) {
        while let Some(room) = self.rooms.pop() {
            self.rooms.append(&mut room.borrow_mut().exits);
        }
    }
}

/// A ring of `size` rooms that share a name, each knowing the first.
pub fn world(size: usize) -> World {
    let name: Rc<str> = "cave".into();
    let rooms: Vec<Link> = (0..size).map(|_| Link::default()).collect();
    for (at, room) in rooms.iter().enumerate() {
        let (parent, exits) = (Rc::downgrade(&rooms[0]), vec![rooms[(at + 1) % size].clone()]);
        *room.borrow_mut() = Room { name: name.clone(), parent, exits };
    }
    let relic: Rc<dyn Loot> = Rc::new(Sword { damage: 99 });
    World {
        rooms,
        loot: vec![Box::new(Sword { damage: 12 }), Box::new(Coins(250))],
        relics: vec![relic.clone(), relic],
    }
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = [], with = |old| Self { wood: old.wood.wrapping_mul(10) })]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub struct Stock {
    wood: u8,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(untagged)]
pub enum Guest {
    Name(String),
    Party(Box<Camp>),
}

/// Steps, flattening, serde's buffer and pointers in keys, each inside the others.
#[serializable(version = 2)]
#[migration(from = 1, to = 2, edit = |camp| _ = camp.rename("posts", "outposts"))]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub struct Camp {
    outposts: Vec<Camp>,
    guest: Option<Guest>,
    signs: BTreeMap<Rc<str>, Option<Rc<Stock>>>,
    #[serde(flatten)]
    stock: Stock,
}

pub fn camp() -> Camp {
    let small = |guest| Camp { outposts: vec![], guest, signs: BTreeMap::new(), stock: Stock { wood: 20 } };
    Camp {
        outposts: vec![small(Some(Guest::Name("Ada".into())))],
        signs: [("north".into(), Some(Rc::new(Stock { wood: 30 })))].into(),
        ..small(Some(Guest::Party(small(None).into())))
    }
}

#[serializable(version = 2)]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub struct Plot {
    owner: Deed,
    unsigned: (u8, u16, u32, u64),
    signed: (i8, i16, i32, i64),
    corner: Corner,
    is_fenced: bool,
}

#[serializable]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub struct Deed(u64);

#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub struct Corner {
    x: f32,
    #[serde(skip_serializing_if = "Option::is_none")]
    height: Option<i16>,
    y: f64,
}

/// Sequences that are stored as typed runs.
#[serializable]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub struct Land {
    plots: Vec<Plot>,
    corners: Vec<Corner>,
    flags: Vec<bool>,
    steps: Vec<[i64; 2]>,
}

pub fn land() -> Land {
    let corner =
        |n: u8| Corner { x: f32::from(n) / 4.0, height: (n == 9).then_some(-3), y: f64::from(n) * 0.1 };
    let plot = |n: u8| Plot {
        owner: Deed(70_000 + u64::from(n)),
        unsigned: (n, u16::MAX - u16::from(n), u32::MAX, u64::MAX - u64::from(n)),
        signed: (-(n as i8), i16::MIN, i32::MIN + i32::from(n), i64::MIN),
        corner: corner(n),
        is_fenced: n.is_multiple_of(3),
    };
    Land {
        plots: (0..9).map(plot).collect(),
        corners: (0..11).map(corner).collect(),
        flags: (0..8).map(|n| n > 4).collect(),
        steps: (0..8).map(|n| [-n, 300 * n]).collect(),
    }
}
