use scylla_ser::serializable;
use serde::Deserialize;

#[serializable(version = 2)]
#[migration(from = 1, to = 2, renames = [("hp", "helth")])]
#[derive(Deserialize)]
struct Misspelled {
    health: u8,
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, renames = [("health", "hp")])]
#[derive(Deserialize)]
struct Backward {
    health: u8,
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, renames = [("hp", "health"), ("hp", "armour")])]
#[derive(Deserialize)]
struct OldNameTwice {
    health: u8,
    armour: u8,
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, renames = [("Mage", "Wizzard")])]
#[derive(Deserialize)]
enum MisspelledVariant {
    Wizard,
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, renames = ["hp", "health"])]
#[derive(Deserialize)]
struct NoPairs {
    health: u8,
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, renames = [("hp", "health")], edit = |_| ())]
#[derive(Deserialize)]
struct NotByItself {
    health: u8,
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, renames = [("Run", "Move"), ("Move.goal", "Move.to")])]
#[derive(Deserialize)]
enum FieldOfTheNewName {
    Move { to: u8 },
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, context = u8, renames = [("hp", "health")])]
#[derive(Deserialize)]
struct NoFunction {
    health: u8,
}

fn main() {}
