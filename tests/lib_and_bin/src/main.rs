//! A binary that registers its types in the same order as the library of the same name.

pub mod common;

use lib_and_bin::{Item, Sword};

#[derive(serde::Serialize, serde::Deserialize, Debug)]
struct Shield;

#[scylla_ser::polymorphic]
impl Item for Shield {}

fn main() {
    scylla_ser::check_types().unwrap();
    let items: Vec<Box<dyn Item>> = vec![Box::new(Sword), Box::new(Shield)];
    let loaded: Vec<Box<dyn Item>> = scylla_ser::from_json(&scylla_ser::to_json(&items).unwrap()).unwrap();
    assert_eq!(format!("{loaded:?}"), "[Sword, Shield]");

    let purses = scylla_ser::migrate::marked_types().iter().filter(|info| info.name() == "Purse");
    assert_eq!(purses.count(), 2);
}

#[test]
fn the_registrations_of_a_library_and_its_binary_are_all_kept() {
    main();
}
