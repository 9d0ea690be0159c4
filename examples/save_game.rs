//! A small game writes a version 1 save. Two patches later, the version 3 types load it.

use std::cell::RefCell;
use std::fmt::Debug;
use std::rc::{Rc, Weak};

use scylla_ser::{Settings, polymorphic, serializable};
use serde::{Deserialize, Serialize};

#[polymorphic]
trait Item: Debug {}

#[serializable(alias = "Weapon")]
#[derive(Serialize, Deserialize, Debug)]
struct Sword {
    damage: u32,
}

#[derive(Serialize, Deserialize, Debug)]
struct Potion {
    heals: f32,
}

#[polymorphic]
impl Item for Sword {}

#[polymorphic]
impl Item for Potion {}

#[derive(Serialize, Deserialize, Debug)]
struct Inventory {
    gold: u32,
    items: Vec<Box<dyn Item>>,
}

/// The game as it first shipped.
mod launch {
    use super::*;

    #[serializable]
    #[derive(Serialize, Deserialize)]
    pub struct Character {
        pub name: String,
        pub hp: u32,
        pub inventory: Rc<RefCell<Inventory>>,
        pub leader: Weak<RefCell<Character>>,
        pub followers: Vec<Rc<RefCell<Character>>>,
    }

    #[serializable]
    #[derive(Serialize, Deserialize)]
    pub struct Game {
        pub hero: Rc<RefCell<Character>>,
    }

    pub fn play() -> Game {
        let items: Vec<Box<dyn Item>> =
            vec![Box::new(Sword { damage: 12 }), Box::new(Potion { heals: 25.5 })];
        let inventory = Rc::new(RefCell::new(Inventory { gold: 250, items }));
        let character = |name: &str, hp, leader| {
            let inventory = inventory.clone();
            Rc::new(RefCell::new(Character { name: name.into(), hp, inventory, leader, followers: vec![] }))
        };
        let hero = character("Ada", 40, Weak::new());
        let squire = character("Bo", 15, Rc::downgrade(&hero));
        hero.borrow_mut().followers.push(squire);
        Game { hero }
    }
}

/// Today's character. The first patch renamed `hp`, and the second added `stamina`.
#[serializable(version = 3)]
#[migration(from = 1, to = 2, renames = [("hp", "health")])]
#[migration(from = 2, to = 3, adds = ["stamina"], with = |old| Self { stamina: old.health * 2, ..old })]
#[derive(Serialize, Deserialize)]
struct Character {
    name: String,
    health: u32,
    stamina: u32,
    inventory: Rc<RefCell<Inventory>>,
    leader: Weak<RefCell<Character>>,
    followers: Vec<Rc<RefCell<Character>>>,
}

#[serializable]
#[derive(Serialize, Deserialize)]
struct Game {
    hero: Rc<RefCell<Character>>,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("slot1.save");
    let old = launch::play();
    let readable = Settings::readable_json().indent("  ").serialize(&old)?;
    println!("The version 1 save:\n{}", String::from_utf8_lossy(&readable));

    for (format, settings) in [("JSON", Settings::default()), ("compact binary", Settings::compact_binary())]
    {
        settings.save(&path, &old)?;
        let (game, report) = settings.load_with_report::<Game>(&path)?;
        print!("\nLoaded from {} bytes of {format}:\n{report}", path.metadata()?.len());

        let hero = game.hero.borrow();
        let squire = hero.followers[0].borrow();
        for character in [&hero, &squire] {
            println!("{} has health {} and stamina {}", character.name, character.health, character.stamina);
        }
        let follows = squire.leader.upgrade().is_some_and(|leader| Rc::ptr_eq(&leader, &game.hero));
        println!("{} follows {}: {follows}", squire.name, hero.name);
        println!("They share one inventory: {}", Rc::ptr_eq(&hero.inventory, &squire.inventory));
        println!("{:?}", hero.inventory.borrow());
    }
    Ok(())
}
