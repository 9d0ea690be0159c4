//! What a game does in a browser. A failed assertion is a trap, which fails node.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use items::{Item, magic::Wand, weapons::Sword};
use scylla_ser::{ErrorKind, Settings, Value, poly, serializable};
use serde::{Deserialize, Serialize};

const LINKS: usize = 3000;

fn versions(settings: &Settings) {
    #[serializable(alias = "Hero")]
    #[derive(Serialize, Deserialize)]
    struct Old {
        hp: u32,
    }

    #[serializable(version = 3, old_names = ["Hero"])]
    #[migration(from = 1, to = 2, renames = [("hp", "health")])]
    #[migration(from = 2, to = 3, adds = ["mana"], with = |hero| Self { mana: hero.health * 2, ..hero })]
    #[derive(Serialize, Deserialize)]
    struct New {
        health: u32,
        mana: u32,
    }

    let snapshot = |hp| settings.snapshot(&Old { hp }).unwrap();
    let save = snapshot(5).with_summary(snapshot(7)).pack().unwrap();
    assert_eq!(settings.unpack::<New>(&save).unwrap().mana, 10);
    assert_eq!(settings.unpack_summary::<New>(&save).unwrap().unwrap().mana, 14);
}

fn trait_objects(settings: &Settings) {
    poly::register::<dyn Item, Sword>().and(poly::register::<dyn Item, Wand>()).unwrap();
    let mut items: Vec<Box<dyn Item>> = settings.unpack(br#"[{"$type":"Wand","uses":3}]"#).unwrap();
    items.extend([1, 2, 3].map(|damage| Box::new(Sword(damage)) as _));
    let items: Vec<Box<dyn Item>> = settings.unpack(&settings.pack(&items).unwrap()).unwrap();
    assert_eq!(format!("{items:?}"), "[Wand { charges: 3 }, Sword(1), Sword(2), Sword(3)]");
    assert!(scylla_ser::migrate::find_type("Wand").is_some());
}

#[serializable]
#[derive(Serialize, Deserialize, Default)]
struct Room {
    number: usize,
    next: Option<Rc<RefCell<Room>>>,
    previous: Weak<RefCell<Room>>,
}

/// A chain that dropped itself link by link would use the stack that the library has spared.
impl Drop for Room {
    fn drop(&mut self) {
        while let Some(next) = self.next.take().and_then(Rc::into_inner) {
            self.next = next.borrow_mut().next.take();
        }
    }
}

fn chain(settings: &Settings) {
    let mut start = Room::default();
    for number in (0..LINKS).rev() {
        let room = Rc::new(RefCell::new(Room { number, next: start.next.take(), previous: Weak::new() }));
        if let Some(next) = &room.borrow().next {
            next.borrow_mut().previous = Rc::downgrade(&room);
        }
        start.next = Some(room);
    }
    let start: Room = settings.unpack(&settings.pack(&start).unwrap()).unwrap();
    let rooms: Vec<_> =
        std::iter::successors(start.next.clone(), |room| room.borrow().next.clone()).collect();
    assert!(rooms.iter().map(|room| room.borrow().number).eq(0..LINKS));
    assert!(rooms.windows(2).all(|pair| pair[1].borrow().previous.as_ptr() == Rc::as_ptr(&pair[0])));
}

fn deep_input(settings: &Settings) {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |tree| _ = tree.rename("bough", "branch"))]
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Tree {
        Leaf { size: u8 },
        Fork { branch: Box<Tree> },
    }

    // Unoptimised, the frames of 62 such levels are more than node's own stack holds.
    let levels = if cfg!(debug_assertions) { 24 } else { 62 };
    let deepest = r#"{"bough":"#.repeat(levels) + r#"{"size":1}"# + &"}".repeat(levels);
    settings.pack(&settings.unpack::<Tree>(deepest.as_bytes()).unwrap()).unwrap();
    let nested = "[".repeat(100_000) + &"]".repeat(100_000);
    assert_eq!(settings.unpack::<Value>(nested.as_bytes()).unwrap_err().kind(), ErrorKind::Limit);
}

fn main() {
    for settings in [Settings::compact_binary().compress(true), Settings::default()] {
        versions(&settings);
        trait_objects(&settings);
        chain(&settings);
        deep_input(&settings);
    }
}

#[test]
fn it_also_runs_natively() {
    main();
}
