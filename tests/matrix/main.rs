//! Every position, payload, setting and change of schema, in combination. A load is right, or is
//! refused, or is wrong. `cargo test --test matrix -- --nocapture` prints the counts, and
//! `SCYLLA_TEST_SEED` picks other payloads and surroundings.

mod items;
mod places;

use std::collections::BTreeMap;
use std::fmt::Debug;

use fastrand::Rng;
use scylla_ser::{Format, Result, Settings};
use serde::Serialize;
use serde::de::DeserializeOwned;

use items::{Change, Item, OldItem, Payload, payloads};
use places::{Around, Position, marked, marked_old, plain, plain_old};

struct Case {
    position: Position,
    around: Around,
    setting: &'static str,
    settings: Settings,
    rank: u8,
    payload: Payload,
}

impl Case {
    fn item(&self) -> Item {
        Item::new(self.rank, self.payload.clone())
    }

    fn old_item(&self, change: Change) -> OldItem {
        OldItem { change, rank: self.rank, payload: self.payload.clone() }
    }

    fn describe(&self, place: &(impl Serialize + Debug)) -> String {
        match self.position {
            // `Debug` does not show which pointers are one.
            Position::Pointer | Position::ForwardLink => {
                format!("{place:?} {:?}", scylla_ser::to_json(place))
            }
            _ => format!("{place:?}"),
        }
    }

    /// Whether the stored data says enough for one outcome to be the right one.
    fn can_judge(&self, change: Change) -> bool {
        match change {
            // A flattened map is a place for any key, so it rightly takes the removed one.
            Change::FieldRemoved => self.position != Position::BesideFlattenedMap,
            // With no name on the data, an untagged enum rightly goes on to its next variant.
            Change::Newer => self.position != Position::FlattenedNone && !self.setting.starts_with("bare"),
            _ => true,
        }
    }
}

fn cases() -> Vec<Case> {
    let (json, binary) = (Settings::default(), Settings::default().format(Format::Binary));
    let bare = |settings: &Settings| settings.clone().type_info(false).version_info(false);
    let all_settings = [
        ("bare JSON", bare(&json)),
        ("bare binary", bare(&binary)),
        ("sparse JSON", json.clone().skip_nulls(true).skip_defaults(true)),
        ("readable JSON", Settings::readable_json()),
        ("compact binary", Settings::compact_binary()),
        ("JSON", json),
        ("binary", binary),
    ];
    let rng = &mut Rng::with_seed(std::env::var("SCYLLA_TEST_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let mut cases = Vec::new();
    for position in Position::ALL {
        for (setting, settings) in &all_settings {
            for payload in payloads(rng) {
                for around in [Around::Nothing, rng.choice(&Around::ALL[1..]).copied().unwrap()] {
                    let (settings, payload) = (settings.clone(), payload.clone());
                    cases.push(Case { position, around, setting, settings, rank: rng.u8(1..), payload });
                }
            }
        }
    }
    cases
}

/// The cases that were refused or wrong, each under a heading that it shares with its like.
type Listing = BTreeMap<String, Vec<String>>;

#[derive(Default)]
struct Tally {
    right: usize,
    refused: Listing,
    wrong: Listing,
}

impl Tally {
    /// Loads what was saved. With no `expected` value, only an error is right.
    fn judge<T: Serialize + DeserializeOwned + Debug>(
        &mut self,
        case: &Case,
        change: Option<Change>,
        saved: Result<Vec<u8>>,
        expected: Option<T>,
    ) {
        let loaded = saved.and_then(|file| case.settings.unpack::<T>(&file));
        let (listing, outcome) = match (loaded, expected) {
            (Err(_), None) => return self.right += 1,
            (Ok(loaded), Some(expected)) if case.describe(&loaded) == case.describe(&expected) => {
                return self.right += 1;
            }
            (Ok(loaded), _) => (&mut self.wrong, case.describe(&loaded)),
            (Err(error), Some(_)) => (&mut self.refused, error.to_string()),
        };
        let Case { position, around, setting, payload, .. } = case;
        let example = format!("{setting}, around it {around:?}, {payload:?}: {outcome:.300}");
        listing.entry(format!("{position:?}, change {change:?}")).or_default().push(example);
    }

    fn print(&self, title: &str) {
        let count = |listing: &Listing| listing.values().map(Vec::len).sum::<usize>();
        println!(
            "{title}: {} right, {} refused, {} wrong",
            self.right,
            count(&self.refused),
            count(&self.wrong)
        );
    }
}

#[track_caller]
fn assert_none(listing: &Listing, outcome: &str) {
    let line = |(heading, cases): (&String, &Vec<String>)| {
        format!("{heading}: {} {outcome}, such as {}\n", cases.len(), cases[0])
    };
    assert!(listing.is_empty(), "\n{}", listing.iter().map(line).collect::<String>());
}

/// Saves today's types with `$save`, and loads them.
macro_rules! unchanged {
    ($today:ident, $save:ident) => {{
        let mut tally = Tally::default();
        for case in cases() {
            let place = $today::place(case.position, case.around, case.item());
            tally.judge(&case, None, case.settings.$save(&place), Some(place));
        }
        tally
    }};
}

/// Saves each old type, and loads it as today's.
macro_rules! changed {
    ($old:ident, $today:ident) => {{
        let mut tally = Tally::default();
        for case in cases() {
            for change in Change::ALL.into_iter().filter(|&change| case.can_judge(change)) {
                let old = $old::place(case.position, case.around, case.old_item(change));
                let expected = $today::place(case.position, case.around, case.item());
                let expected = (change != Change::Newer).then_some(expected);
                tally.judge(&case, Some(change), case.settings.serialize(&old), expected);
            }
        }
        tally
    }};
}

#[test]
fn marked_types_load_right_unchecked() {
    let tally = unchanged!(marked, serialize);
    tally.print("marked, unchanged, unchecked");
    assert_none(&tally.wrong, "wrong");
    assert_none(&tally.refused, "refused");
}

#[test]
fn marked_types_pass_the_check_and_load_right() {
    let tally = unchanged!(marked, pack);
    tally.print("marked, unchanged, checked");
    assert_none(&tally.wrong, "wrong");
    assert_none(&tally.refused, "refused");
}

#[test]
fn marked_types_never_load_wrongly_after_a_change() {
    let tally = changed!(marked_old, marked);
    tally.print("marked, changed");
    assert_none(&tally.wrong, "wrong");
    assert_none(&tally.refused, "refused");
}

#[test]
fn plain_types_load_right_or_are_refused_by_the_check() {
    let tally = unchanged!(plain, pack);
    tally.print("plain, unchanged, checked");
    assert_none(&tally.wrong, "wrong");
    assert!(tally.right > 3 * tally.refused.values().map(Vec::len).sum::<usize>());
}

/// serde's buffer loses data, and with no check nothing notices. Elsewhere nothing may go wrong.
#[test]
fn plain_types_go_wrong_unchecked_only_in_serdes_buffer() {
    for (title, mut tally) in [
        ("plain, unchanged, unchecked", unchanged!(plain, serialize)),
        ("plain, changed", changed!(plain_old, plain)),
    ] {
        tally.print(title);
        let buffered =
            |heading: &str| ["Flattened", "Internal", "Untagged"].iter().any(|word| heading.contains(word));
        for listing in [&mut tally.wrong, &mut tally.refused] {
            listing.retain(|heading, cases| {
                cases.retain(|case| case.contains("around it Nothing") || case.contains("around it Pointer"));
                !buffered(heading) && !cases.is_empty()
            });
        }
        assert_none(&tally.wrong, "wrong");
        assert_none(&tally.refused, "refused");
    }
}
