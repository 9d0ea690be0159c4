//! An `edit` step that brings a nested value to a version before it reaches into it.

use std::rc::Rc;

use scylla_ser::{ErrorKind, Result, Settings, Value, polymorphic, serializable};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[derive(Deserialize)]
struct Launch(u32, u32);

#[derive(Serialize)]
struct Second {
    hp: u32,
    coins: u32,
}

/// Its `gold` moved to the party at version 5.
#[serializable(version = 6)]
#[migration(from = 1, to = 2, convert = |Launch(hp, coins)| Second { hp, coins })]
#[migration(from = 2, to = 3, edit = |hero| hero.rename("coins", "gold"))]
#[migration(from = 3, to = 4, adds = ["vigour"], with = |hero| Self { vigour: hero.health * 2, ..hero })]
#[migration(from = 4, to = 5, renames = [("hp", "life")])]
#[migration(from = 5, to = 6, renames = [("life", "health"), ("stamina", "vigour")])]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Hero {
    health: u32,
    vigour: u32,
}

fn take_gold(party: &mut Value) -> Result<()> {
    let hero = party["hero"].migrate_to::<Hero>(4)?;
    (party["gold"], party["pace"]) = (hero["gold"].take(), hero["stamina"].clone());
    Ok(())
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, edit = take_gold)]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Party {
    gold: Option<u32>,
    pace: Option<u32>,
    hero: Option<Hero>,
}

fn party(hero: &str) -> Value {
    stored(&format!(r#"{{"hero":{hero}}}"#))
}

#[test]
fn a_field_moves_whichever_patches_were_skipped() {
    for hero in [
        "[40,900]",
        r#"{"$type":"Hero","$version":1,"$value":[40,900]}"#,
        r#"{"$version":2,"hp":40,"coins":900}"#,
        r#"{"$type":"Hero","$version":3,"hp":40,"gold":900}"#,
        r#"{"$type":"Hero","$version":4,"hp":40,"gold":900,"stamina":80}"#,
    ] {
        let loaded = Party { gold: Some(900), pace: Some(80), hero: Some(Hero { health: 40, vigour: 80 }) };
        loads_as(&party(hero), &loaded);
        assert_eq!(serde_json::from_str::<Party>(&party(hero).to_string()).unwrap(), loaded);
    }
}

#[test]
fn each_step_is_reported_once() {
    let (_, report) = Settings::default().deserialize_with_report::<Party>(br#"{"hero":[40,900]}"#).unwrap();
    let steps: Vec<_> = report.steps.iter().map(|step| (step.type_name, step.to, step.count)).collect();
    let hero = (2..=6).map(|to| ("Hero", to, 1));
    assert_eq!(steps, hero.chain([("Party", 2, 1)]).collect::<Vec<_>>());
}

#[test]
fn null_stays_null() {
    let mut none = Value::Null;
    assert!(none.migrate_to::<Hero>(4).unwrap().is_null());
}

#[test]
fn a_value_that_is_past_the_version_is_refused() {
    let late = party(r#"{"$type":"Hero","$version":5,"life":40,"stamina":80}"#);
    fails_to_load::<Party>(&late, ErrorKind::Migration, "", &["Hero to version 4", "stored at version 5"]);
    let newer = party(r#"{"$type":"Hero","$version":7}"#);
    fails_to_load::<Party>(&newer, ErrorKind::NewerVersion, "", &["update the game"]);
    let pointer = party(r#"{"$id":1,"$version":2,"hp":40,"coins":900}"#);
    fails_to_load::<Party>(&pointer, ErrorKind::Migration, "", &["behind a pointer"]);
}

#[test]
fn a_step_added_on_the_settings_runs_too() {
    let settings = Settings::default().edit_step::<Hero>(1, 4, |hero| {
        *hero = stored(r#"{"hp":1,"gold":2,"stamina":3}"#);
        Ok(())
    });
    let loaded: Party = settings.deserialize(br#"{"hero":[40,900]}"#).unwrap();
    assert_eq!(loaded, Party { gold: Some(2), pace: Some(3), hero: Some(Hero { health: 1, vigour: 3 }) });
}

#[test]
fn an_enum_keeps_the_fields_that_it_has_lost_since() {
    #[serializable(version = 3)]
    #[migration(from = 1, to = 2, renames = [("Dig", "Mine")])]
    #[migration(from = 2, to = 3, adds = ["Mine.pace"], with = |Self::Mine { depth, .. }| Self::Mine { depth, pace: depth + 1 })]
    #[derive(Serialize, Deserialize)]
    enum Job {
        Mine { depth: u8, pace: u8 },
    }

    let mut job = stored(r#"{"Dig":{"depth":4,"tool":"pick"}}"#);
    assert_eq!(*job.migrate_to::<Job>(2).unwrap(), stored(r#"{"Mine":{"depth":4,"tool":"pick"}}"#));
    assert_eq!(*job.migrate_to::<Job>(3).unwrap(), stored(r#"{"Mine":{"depth":4,"tool":"pick","pace":5}}"#));
    assert_eq!(job["$version"], 3);
}

#[test]
fn a_flattened_type_inside_is_migrated_once() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |purse| Self { copper: purse.copper * 100 })]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Purse {
        copper: u32,
    }
    #[serializable(version = 3)]
    #[migration(from = 1, to = 2, edit = |_| ())]
    #[migration(from = 2, to = 3, adds = [], with = |rich| Self { purse: Purse { copper: rich.purse.copper + 1 } })]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Trader {
        #[serde(flatten)]
        purse: Purse,
    }

    for version in 1..=3 {
        let mut trader = stored(r#"{"$type":"Trader","$version":1,"$$of":"Purse","$$version":1,"copper":2}"#);
        trader.migrate_to::<Trader>(version).unwrap();
        loads_as(&trader, &Trader { purse: Purse { copper: 201 } });
    }
}

#[test]
fn pointers_and_trait_objects_survive() {
    #[polymorphic]
    trait Building {
        fn store(&self) -> &Rc<u32>;
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = ["size"], with = |barn| Self { size: *barn.store, ..barn })]
    #[derive(Serialize, Deserialize)]
    struct Barn {
        store: Rc<u32>,
        size: u32,
    }
    #[polymorphic(name = "Shed")]
    impl Building for Barn {
        fn store(&self) -> &Rc<u32> {
            &self.store
        }
    }
    fn take_size(farm: &mut Value) -> Result<()> {
        farm["size"] = farm["barn"].migrate_to::<Barn>(2)?["size"].clone();
        Ok(())
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = take_size)]
    #[derive(Deserialize)]
    struct Farm {
        barn: Box<dyn Building>,
        store: Rc<u32>,
        size: u32,
    }

    let old = r#"{"barn":{"$type":"Shed","$version":1,"store":{"$id":1,"$value":7}},"store":{"$ref":1}}"#;
    each_load(&stored(old), |farm: Farm| {
        assert!(farm.size == 7 && Rc::ptr_eq(farm.barn.store(), &farm.store))
    });
}

#[test]
fn a_step_inside_never_changes_a_pointee_twice() {
    type Bank = Rc<std::cell::RefCell<u32>>;

    fn pay(bank: Bank) -> Bank {
        *bank.borrow_mut() += 100;
        bank
    }
    #[derive(Deserialize)]
    struct OldLoan {
        bank: scylla_ser::graph::SharedCell<Bank>,
    }
    #[serializable(version = 3)]
    #[migration(from = 1, to = 3, convert = |old: OldLoan| Self { bank: pay(old.bank.0) })]
    #[migration(from = 2, to = 3, adds = [], with = |loan| Self { bank: pay(loan.bank) })]
    #[derive(Serialize, Deserialize, Debug)]
    struct Loan {
        bank: Bank,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = ["rank"], with = |guild| Self { rank: 1, ..guild })]
    #[derive(Serialize, Deserialize, Debug)]
    struct Guild {
        loan: Loan,
        rank: u8,
    }
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |city| city["guild"].migrate_to::<Guild>(2).map(drop))]
    #[derive(Deserialize, Debug)]
    struct City {
        #[expect(dead_code)]
        guild: Guild,
    }

    for version in [1, 2] {
        let loan = format!(r#"{{"$type":"Loan","$version":{version},"bank":{{"$id":1,"$value":1}}}}"#);
        for error in load_errors::<City>(&stored(&format!(r#"{{"guild":{{"loan":{loan}}}}}"#))) {
            assert!(error.to_string().contains("would run twice"), "{error}");
        }
    }
}
