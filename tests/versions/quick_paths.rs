//! Marked values that are read straight from serde_json, or as scalars under a plain holder, load as any others do.

use std::any::type_name;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::rc::Rc;

use scylla_ser::custom::{Context, CustomSerializer};
use scylla_ser::tokens::{TokenReader, TokenWriter};
use scylla_ser::{ErrorKind, Result, Settings, Value, from_json, serializable, to_json};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};

use crate::common::{assert_error, binary, is_own_process, loads_as};

macro_rules! marked {
    ($($(#[$attribute:meta])* $kind:ident $name:ident $body:tt $(; $($end:lifetime)?)?)*) => {$(
        #[serializable]
        #[derive(Serialize, Deserialize, Debug, PartialEq)]
        $(#[$attribute])*
        $kind $name $body $(; $($end)?)?
    )*};
}

marked! {
    struct Gold(u32);
    struct Place(f32, f32);
    #[serde(transparent)]
    struct Title { text: String }
    #[serde(try_from = "u8", into = "u8")]
    #[derive(Clone)]
    struct Percent(u8);

    enum Order { Wait, Say(String), Trade(u32, Gold), Walk { to: Place, #[serde(default)] speed: u8 } }
    #[serde(tag = "kind")]
    enum Trap { Pit, Spikes { damage: u16, poison: Option<u8> } }
    #[serde(tag = "kind", content = "with")]
    enum Weather { Clear, Rain(f32), Storm(u8, u8), Snow { depth: u8 } }

    struct Camp {
        witness: Witness,
        title: Title,
        morale: Percent,
        #[serde(skip_serializing_if = "Option::is_none")]
        leader: Option<Hero>,
        #[serde(alias = "heroes")]
        party: Vec<Hero>,
        orders: Vec<Order>,
        traps: [Trap; 2],
        forecast: Vec<Weather>,
        purses: BTreeMap<String, Gold>,
        #[serde(skip)]
        is_drawn: bool,
    }
}

impl TryFrom<u8> for Percent {
    type Error = &'static str;

    fn try_from(number: u8) -> Result<Self, Self::Error> {
        if number <= 100 { Ok(Self(number)) } else { Err("above 100") }
    }
}

impl From<Percent> for u8 {
    fn from(percent: Percent) -> Self {
        percent.0
    }
}

#[serializable(version = 2)]
#[migration(from = 1, to = 2, adds = [], with = |hero| Self { health: hero.health.wrapping_mul(10), ..hero })]
#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Hero {
    name: String,
    health: u32,
    mount: Option<u8>,
}

fn hero(health: u32) -> Hero {
    Hero { name: format!("hero {health}"), health, mount: health.is_multiple_of(2).then_some(3) }
}

thread_local! {
    /// For each time that a [`Witness`] was read: whether that was straight from serde_json.
    static READINGS: RefCell<Vec<bool>> = const { RefCell::new(Vec::new()) };
}

#[derive(Serialize, Debug, PartialEq)]
struct Witness;

impl<'de> Deserialize<'de> for Witness {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        READINGS.with_borrow_mut(|readings| readings.push(type_name::<D>().contains("serde_json::")));
        <()>::deserialize(deserializer).map(|()| Self)
    }
}

fn camp() -> Camp {
    Camp {
        witness: Witness,
        title: Title { text: "North \"gate\"".into() },
        morale: Percent(80),
        leader: None,
        party: vec![hero(1), hero(2)],
        orders: vec![
            Order::Wait,
            Order::Say("Halt".into()),
            Order::Trade(4, Gold(5)),
            Order::Walk { to: Place(0.1, -2.5), speed: 2 },
        ],
        traps: [Trap::Pit, Trap::Spikes { damage: 7, poison: None }],
        forecast: vec![Weather::Clear, Weather::Rain(0.5), Weather::Storm(1, 2), Weather::Snow { depth: 9 }],
        purses: [("own".to_owned(), Gold(1)), ("shared".to_owned(), Gold(2))].into(),
        is_drawn: false,
    }
}

/// Requires that `json` gives the same outcome as it does for a seed, which is never read straight from serde_json.
#[track_caller]
fn loads_as_for_a_seed<T: DeserializeOwned + Debug>(settings: &Settings, json: &str) -> bool {
    let by_seed = settings.deserialize_seed(PhantomData::<T>, json.as_bytes());
    assert_eq!(format!("{:?}", settings.deserialize::<T>(json.as_bytes())), format!("{by_seed:?}"), "{json}");
    by_seed.is_ok()
}

#[test]
fn todays_json_is_read_once_and_straight_from_serde_json() {
    for settings in [Settings::default(), Settings::default().pretty(true).skip_nulls(true)] {
        let json = settings.serialize(&Camp { leader: Some(hero(3)), ..camp() }).unwrap();
        let json = String::from_utf8(json).unwrap();
        // `skip_nulls` takes no unit away.
        assert!(json.contains("witness"));
        READINGS.take();
        assert_eq!(
            settings.deserialize::<Camp>(json.as_bytes()).unwrap(),
            Camp { leader: Some(hero(3)), ..camp() }
        );
        assert_eq!(READINGS.take(), [true]);
    }
}

#[test]
fn a_text_that_shows_a_pointer_or_a_users_dollar_is_read_only_once() {
    let with_dollar = to_json(&Camp { title: Title { text: "$5".into() }, ..camp() }).unwrap();
    let with_id = to_json(&camp()).unwrap().replacen('{', r#"{"$id":1,"#, 1);
    for json in [with_dollar, with_id] {
        READINGS.take();
        from_json::<Camp>(&json).unwrap();
        assert_eq!(READINGS.take(), [false]);
    }
}

#[test]
fn one_old_value_among_current_ones_is_migrated_once() {
    let json = to_json(&[hero(1), hero(2), hero(3)]).unwrap();
    let json = json.replace(r#"2,"name":"hero 3""#, r#"1,"name":"hero 3""#);
    let loaded: Vec<Hero> = from_json(&json).unwrap();
    assert_eq!(loaded, [hero(1), hero(2), Hero { health: 30, ..hero(3) }]);
}

#[test]
fn a_plain_type_does_not_pass_over_markers_that_the_reader_would_judge() {
    #[derive(Deserialize, Debug)]
    #[expect(dead_code, reason = "it is compared by what it prints")]
    struct Unmarked {
        health: u32,
    }

    let json = to_json(&(hero(1), hero(2))).unwrap();
    assert!(loads_as_for_a_seed::<(Hero, Unmarked)>(&Settings::default(), &json));
    loads_as_for_a_seed::<(Hero, BTreeMap<String, serde_json::Value>)>(&Settings::default(), &json);

    let json = to_json(&(Gold(1), Gold(2))).unwrap();
    assert_eq!(from_json::<(Gold, u32)>(&json).unwrap(), (Gold(1), 2));
    loads_as_for_a_seed::<(Gold, BTreeMap<String, serde_json::Value>)>(&Settings::default(), &json);
}

#[test]
fn a_custom_serializer_is_asked_even_if_the_text_is_todays() {
    struct Free;

    impl CustomSerializer<Gold> for Free {
        fn write(&self, gold: &Gold, out: &mut impl TokenWriter, _: &Context) -> Result<()> {
            out.write_u32(gold.0)
        }

        fn read(&self, input: &mut impl TokenReader, _: &Context) -> Result<Gold> {
            input.skip().map(|()| Gold(0))
        }
    }

    let json = to_json(&Gold(5)).unwrap();
    assert_eq!(Settings::default().serializer(Free).deserialize::<Gold>(json.as_bytes()).unwrap(), Gold(0));
}

#[test]
fn a_registered_serializer_is_asked_even_if_the_text_is_todays() {
    marked! { struct Toll(u32); }

    struct Waived;

    impl CustomSerializer<Toll> for Waived {
        fn write(&self, toll: &Toll, out: &mut impl TokenWriter, _: &Context) -> Result<()> {
            out.write_u32(toll.0)
        }

        fn read(&self, input: &mut impl TokenReader, _: &Context) -> Result<Toll> {
            input.skip().map(|()| Toll(0))
        }
    }

    if is_own_process("a_registered_serializer_is_asked", |_| ()) {
        let json = to_json(&Toll(5)).unwrap();
        scylla_ser::custom::register(Waived);
        assert_eq!(from_json::<Toll>(&json).unwrap(), Toll(0));
    }
}

#[test]
fn a_list_of_large_elements_does_not_overflow_the_stack() {
    const LEN: usize = 640 << 10;
    marked! { struct Atlas { pages: Vec<[u8; LEN]> } }

    if is_own_process("a_list_of_large_elements", |_| ()) {
        let json = format!(r#"{{"$type":"Atlas","$version":1,"pages":[[{}7]]}}"#, "0,".repeat(LEN - 1));
        // In an optimised build the reader needs the thread's own stack for such an element.
        let load = move || from_json::<Atlas>(&json).unwrap().pages[0][LEN - 1];
        let thread = std::thread::Builder::new().stack_size(8 << 20).spawn(load).unwrap();
        assert_eq!(thread.join().unwrap(), 7);
    }
}

#[test]
fn a_large_integer_is_rounded_to_a_float_only_once() {
    const NUMBER: u64 = (1 << 53) + (1 << 29) + 1;
    loads_as(&NUMBER, &(NUMBER as f32));
    loads_as(&-NUMBER.cast_signed(), &-(NUMBER as f32));
}

#[test]
fn a_long_chain_of_types_compiles_and_loads() {
    macro_rules! chain {
        ($last:ident) => { marked! { struct $last(u8); } };
        ($name:ident $next:ident $($rest:ident)*) => {
            marked! { enum $name { Empty, Holds { rooms: Vec<$next> } } }
            chain!($next $($rest)*);
        };
    }
    chain!(R0 R1 R2 R3 R4 R5 R6 R7 R8 R9 R10 R11 R12 R13 R14 R15 R16 R17 R18 R19 R20 R21 R22 R23 R24 R25 R26 R27 R28 R29 R30 R31 R32 R33 R34 R35);

    let rooms = R0::Holds { rooms: vec![R1::Empty] };
    assert_eq!(from_json::<R0>(&to_json(&rooms).unwrap()).unwrap(), rooms);
}

#[test]
fn a_marked_holder_of_pointers_keeps_them_shared() {
    marked! { struct Armoury { first: Option<Rc<Hero>>, second: Option<Rc<Hero>> } }

    let shared = Some(Rc::new(hero(1)));
    let armoury: Armoury =
        from_json(&to_json(&Armoury { first: shared.clone(), second: shared }).unwrap()).unwrap();
    assert!(Rc::ptr_eq(&armoury.first.unwrap(), &armoury.second.unwrap()));
}

/// Changes one place of a document, as a patch or a person might.
fn change(value: &mut Value, rng: &mut fastrand::Rng) {
    let children = value.iter().count();
    if children > 0 && rng.u8(..4) > 0 {
        return change(value.iter_mut().nth(rng.usize(..children)).unwrap(), rng);
    }
    let mut entries: Vec<_> = value.as_object().cloned().into_iter().flatten().collect();
    if entries.is_empty() {
        let others =
            ["null", "0", "1", "2", "3", "101", "1.0", "-1", "[]", "[1,2]", "{}", "\"Wait\"", "\"Hero\""];
        *value = from_json(others[rng.usize(..others.len())]).unwrap();
        return;
    }
    let (one, other) = (rng.usize(..entries.len()), rng.usize(..entries.len()));
    let keys = ["heroes", "unknown", "$type", "$version", "$value", "kind", "with", "Wait", "speed"];
    let key = keys[rng.usize(..keys.len())];
    match rng.u8(..6) {
        0 => entries.swap(one, other),
        1 => drop(entries.remove(one)),
        2 => entries.insert(other, entries[one].clone()),
        3 => entries[one].0 = key.into(),
        4 => entries.insert(other + 1, (key.into(), entries[one].1.clone())),
        _ => return *value = Value::Array(entries.into_iter().map(|(_, value)| value).collect()),
    }
    *value = entries.into_iter().collect();
}

#[test]
fn a_changed_text_gives_what_the_reader_gives() {
    let original: Value = from_json(&to_json(&camp()).unwrap()).unwrap();
    let (mut rng, mut streamed, mut refused) = (fastrand::Rng::with_seed(7), 0, 0);
    for round in 0..3000 {
        let mut document = original.clone();
        for _ in 0..rng.u8(1..3) {
            change(&mut document, &mut rng);
        }
        let settings =
            Settings::default().skip_defaults(round % 2 == 0).max_depth([64, 64, 3, 4][round / 2 % 4]);
        READINGS.take();
        let is_loaded = loads_as_for_a_seed::<Camp>(&settings, &document.to_string());
        streamed += usize::from(is_loaded && READINGS.take() == [false, true]);
        refused += usize::from(!is_loaded);
    }
    assert!(streamed > 50 && refused > 50, "{streamed} were streamed and {refused} refused");
}

#[test]
fn structs_of_scalars_load_under_plain_holders() {
    let heroes: Vec<_> = (0..40).map(hero).collect();
    loads_as(&heroes, &heroes);
    let by_name: BTreeMap<_, _> = heroes.into_iter().map(|hero| (hero.name.clone(), (1u8, hero))).collect();
    loads_as(&by_name, &by_name);
}

#[test]
fn a_struct_of_scalars_is_told_from_its_old_version_and_from_its_namesake() {
    #[serializable(alias = "Hero")]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct OldHero {
        name: String,
        health: u32,
        mount: Option<u8>,
    }

    #[serializable(version = 2, alias = "Hero")]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Reordered {
        health: u32,
        name: String,
    }

    let old = |health| OldHero { name: format!("hero {health}"), health, mount: hero(health).mount };
    let stored: Vec<_> = (0..20).map(|health| (hero(health), old(health), hero(health))).collect();
    let expected: Vec<_> = (0..20)
        .map(|health| {
            let name = format!("hero {health}");
            (hero(health), Hero { health: 10 * health, ..hero(health) }, Reordered { health, name })
        })
        .collect();
    loads_as(&stored, &expected);
}

#[test]
fn an_error_in_a_late_struct_of_scalars_names_its_field() {
    #[serializable(version = 2, alias = "Hero")]
    #[derive(Deserialize, Debug)]
    #[expect(dead_code, reason = "it never loads")]
    struct Frail {
        name: String,
        health: u8,
        mount: Option<u8>,
    }

    let heroes: Vec<_> = (250..260).map(hero).collect();
    for settings in [binary(), Settings::compact_binary()] {
        let error = settings.deserialize::<Vec<Frail>>(&settings.serialize(&heroes).unwrap()).unwrap_err();
        assert_error(&error, ErrorKind::Data, "[6].health", &["256", "u8"]);
    }
}

/// Defines an enum of scalars with each of serde's tags. Its numbers are of the type `$number`.
macro_rules! signals {
    ($number:ty => $external:ident $internal:ident $adjacent:ident) => {
        marked! {
            enum $external {
                Idle,
                Ping($number),
                Pair(u8, $number),
                #[serde(alias = "Shout")]
                Call { text: String, #[serde(alias = "volume")] power: Option<$number> },
            }
            #[serde(tag = "kind")]
            enum $internal { Idle, Call { text: String, power: $number } }
            #[serde(tag = "kind", content = "with")]
            enum $adjacent { Idle, Ping($number), Pair(u8, $number), Call { power: $number } }
        }
    };
}

signals!(u16 => External Internal Adjacent);
signals!(u8 => NarrowExternal NarrowInternal NarrowAdjacent);

/// Each variant many times over, of which only the last has the number `last`.
fn repeated<T>(variants: &[fn(u16) -> T], at: usize, last: u16) -> Vec<T> {
    let earlier = (0..10).flat_map(|number| variants.iter().map(move |variant| variant(number)));
    earlier.chain([variants[at](last), variants[0](0)]).collect()
}

const EXTERNAL: [fn(u16) -> External; 4] = [
    |_| External::Idle,
    External::Ping,
    |number| External::Pair(1, number),
    |number| External::Call { text: "ho".into(), power: Some(number) },
];
const INTERNAL: [fn(u16) -> Internal; 2] =
    [|_| Internal::Idle, |power| Internal::Call { text: "ho".into(), power }];
const ADJACENT: [fn(u16) -> Adjacent; 4] = [
    |_| Adjacent::Idle,
    Adjacent::Ping,
    |number| Adjacent::Pair(1, number),
    |power| Adjacent::Call { power },
];

#[test]
fn enums_of_scalars_load_under_plain_holders() {
    let signals = (repeated(&EXTERNAL, 1, 300), repeated(&INTERNAL, 1, 300), repeated(&ADJACENT, 1, 300));
    loads_as(&signals, &signals);
}

#[test]
fn an_error_in_a_late_enum_of_scalars_names_its_variant_and_its_field() {
    #[track_caller]
    fn fails_at<Narrow: DeserializeOwned + Debug>(signals: &[impl Serialize], path: &str) {
        for settings in [binary(), Settings::compact_binary()] {
            let bytes = settings.serialize(signals).unwrap();
            let error = settings.deserialize::<Vec<Narrow>>(&bytes).unwrap_err();
            assert_error(&error, ErrorKind::Data, &format!("[{}]{path}", signals.len() - 2), &["300", "u8"]);
            assert!(error.position().is_some());

            // The value is passed whole, so a holder that swallows the error goes on behind it.
            let skipped: Vec<OrNone<Narrow>> = settings.deserialize(&bytes).unwrap();
            let lost: Vec<_> = (0..skipped.len()).filter(|&at| skipped[at].0.is_none()).collect();
            assert_eq!(lost, [signals.len() - 2]);
        }
    }

    struct OrNone<T>(Option<T>);

    impl<'de, T: Deserialize<'de>> Deserialize<'de> for OrNone<T> {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            Ok(Self(T::deserialize(deserializer).ok()))
        }
    }

    for (at, path) in [(1, ".Ping"), (2, ".Pair[1]"), (3, ".Call.power")] {
        fails_at::<NarrowExternal>(&repeated(&EXTERNAL, at, 300), path);
    }
    fails_at::<NarrowInternal>(&repeated(&INTERNAL, 1, 300), ".power");
    for (at, path) in [(1, ".with"), (2, ".with[1]"), (3, ".with.power")] {
        fails_at::<NarrowAdjacent>(&repeated(&ADJACENT, at, 300), path);
    }
}

/// Requires that a field of type `T` takes each of many values from an `edit` step just as it does from a `Value`.
fn takes_from_a_step_as_from_a_value<T: DeserializeOwned + Debug>(load: impl Fn(Value) -> Result<T>) {
    let values: [Value; _] = [
        Value::Null,
        true.into(),
        7u8.into(),
        (-7i64).into(),
        300u64.into(),
        u64::MAX.into(),
        i128::MIN.into(),
        16_777_217u32.into(),
        5.0f32.into(),
        0.1f32.into(),
        0.1f64.into(),
        1e300.into(),
        f64::NAN.into(),
        "7".into(),
        "NaN".into(),
        Value::Some(Box::new(Value::Null)),
        Value::Array(Vec::new()),
    ];
    for value in values {
        let outcome = |loaded: Result<T>| format!("{:?}", loaded.map_err(|error| error.message().to_owned()));
        assert_eq!(outcome(load(value.clone())), outcome(scylla_ser::from_value(value.clone())), "{value}");
    }
}

#[test]
fn a_scalar_that_an_edit_leaves_is_read_as_any_other() {
    thread_local!(static NEXT: RefCell<Value> = const { RefCell::new(Value::Null) });
    macro_rules! check {
        ($($type:ty),*) => {$({
            #[serializable(version = 2)]
            #[migration(from = 1, to = 2, edit = |slot| slot["content"] = NEXT.take())]
            #[derive(Deserialize)]
            struct Slot {
                content: $type,
            }

            takes_from_a_step_as_from_a_value(|value| {
                NEXT.set(value);
                from_json::<Slot>("{}").map(|slot| slot.content)
            });
        })*};
    }
    check!(u8, i32, u64, f32, f64, bool, String, Option<u8>, Option<String>, Option<Option<f32>>);
}

#[test]
fn an_edit_that_leaves_a_field_twice_is_an_error() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |purse| purse["coins"] = 2.into())]
    #[derive(Deserialize, Debug)]
    #[expect(dead_code, reason = "it never loads")]
    struct Purse {
        #[serde(alias = "coins")]
        gold: u32,
    }

    assert_error(
        &from_json::<Purse>(r#"{"gold":1}"#).unwrap_err(),
        ErrorKind::Data,
        "",
        &["duplicate field `gold`"],
    );
}

#[test]
fn an_edit_finds_fields_behind_any_number_of_other_entries() {
    #[serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |relic| relic.rename("might", "power"))]
    #[derive(Deserialize, Debug, PartialEq)]
    struct Relic {
        name: String,
        runes: Vec<u32>,
        power: u8,
    }

    for others in [0, 61, 62, 63, 64, 200] {
        let unknown: String = (0..others).map(|at| format!(r#""old{at}":{at},"#)).collect();
        let json = format!(r#"{{"runes":[1,70000,3],{unknown}"might":9,"name":"Orb"}}"#);
        let expected = Relic { name: "Orb".into(), runes: vec![1, 70000, 3], power: 9 };
        loads_as(&from_json::<Value>(&json).unwrap(), &expected);
    }
}
