//! One game's types across five patches.

use scylla_ser::{Value, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;

/// The types as each patch shipped them, which only have to write.
mod shipped {
    use super::*;

    #[derive(Serialize)]
    pub enum Class {
        Mage { school: u8 },
        Wizard { school: u8 },
    }

    #[derive(Serialize)]
    pub struct Pet {
        pub age: u8,
    }

    #[serializable(version = 2)]
    #[derive(Serialize)]
    pub struct Pet2 {
        pub months: u16,
    }

    #[derive(Serialize)]
    pub struct Hero1 {
        pub name: &'static str,
        pub hp: u8,
        pub gold: &'static str,
        pub luck: u8,
        pub class: Class,
        pub pet: Pet,
    }

    /// Adds `stamina`, and removes `luck`.
    #[serializable(version = 2)]
    #[derive(Serialize)]
    pub struct Hero2 {
        pub name: &'static str,
        pub hp: u8,
        pub stamina: u8,
        pub gold: &'static str,
        pub class: Class,
        pub pet: Pet,
    }

    /// Renames `hp`, and retypes `gold`.
    #[serializable(version = 3)]
    #[derive(Serialize)]
    pub struct Hero3 {
        pub name: &'static str,
        pub health: u8,
        pub stamina: u8,
        pub gold: u64,
        pub class: Class,
        pub pet: Pet,
    }

    /// Splits `name` and renames a variant. The pet gets its own bump.
    #[serializable(version = 4)]
    #[derive(Serialize)]
    pub struct Hero4 {
        pub first: &'static str,
        pub last: &'static str,
        pub health: u8,
        pub stamina: u8,
        pub gold: u64,
        pub class: Class,
        pub pet: Pet2,
    }
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
enum Class {
    Wizard { school: u8 },
}

#[derive(Deserialize)]
struct PetV1 {
    age: u8,
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, convert = |old: PetV1| Pet { months: u16::from(old.age) * 12 })]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Pet {
    months: u16,
}

#[serializable(version = 5)]
#[migration(from = 1, to = 2, edit = |hero| hero["stamina"] = 10.into())]
#[migration(from = 2, to = 3, edit = count_gold)]
#[migration(from = 3, to = 4, edit = split_name)]
#[migration(from = 4, to = 5, adds = ["max_health"], with = |hero| Hero { max_health: hero.health * 2, ..hero })]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Hero {
    first: String,
    last: String,
    health: u32,
    max_health: u32,
    stamina: u8,
    gold: u64,
    class: Class,
    pet: Pet,
}

fn count_gold(hero: &mut Value) -> Result<(), std::num::ParseIntError> {
    hero.rename("hp", "health");
    hero["gold"] = hero["gold"].as_str().unwrap_or_default().parse::<u64>()?.into();
    Ok(())
}

fn split_name(hero: &mut Value) -> Result<(), &'static str> {
    let name = hero["name"].take();
    let (first, last) = name.as_str().and_then(|name| name.split_once(' ')).ok_or("no surname")?;
    (hero["first"], hero["last"]) = (first.into(), last.into());
    hero["class"].rename_variant("Mage", "Wizard");
    Ok(())
}

#[test]
fn a_save_of_each_patch_loads_into_the_last() {
    use shipped::{Class::*, Hero1, Hero2, Hero3, Hero4, Pet as Pet1, Pet2};
    fn party<T>(hero: impl Fn() -> T) -> [T; 3] {
        [(); 3].map(|()| hero())
    }
    let (first, last, class) = ("Ada", "Byron", || Class::Wizard { school: 2 });
    let today = |stamina| {
        party(|| Hero {
            first: first.into(),
            last: last.into(),
            health: 40,
            max_health: 80,
            stamina,
            gold: 900,
            class: class(),
            pet: Pet { months: 36 },
        })
    };
    let name = "Ada Byron";
    loads_as(
        &party(|| Hero1 {
            name,
            hp: 40,
            gold: "900",
            luck: 1,
            class: Mage { school: 2 },
            pet: Pet1 { age: 3 },
        }),
        &today(10),
    );
    loads_as(
        &party(|| Hero2 {
            name,
            hp: 40,
            stamina: 0,
            gold: "900",
            class: Mage { school: 2 },
            pet: Pet1 { age: 3 },
        }),
        &today(0),
    );
    loads_as(
        &party(|| Hero3 {
            name,
            health: 40,
            stamina: 6,
            gold: 900,
            class: Mage { school: 2 },
            pet: Pet1 { age: 3 },
        }),
        &today(6),
    );
    loads_as(
        &party(|| Hero4 {
            first,
            last,
            health: 40,
            stamina: 7,
            gold: 900,
            class: Wizard { school: 2 },
            pet: Pet2 { months: 36 },
        }),
        &today(7),
    );
    round_trips(&today(8));
}
