//! Marked types against plain ones, under each of serde's representations.

use scylla_ser::{from_slice_tagged, serializable, to_vec_tagged};
use scylla_ser_benches::records::{many, word};
use scylla_ser_benches::{Bench, pair, print_table};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const COUNT: usize = 20_000;

fn time<T>(bench: &mut Bench, workload: &str, codec: &'static str, value: &T)
where
    T: Serialize + DeserializeOwned + PartialEq,
{
    let (write, read) = (|| to_vec_tagged(value).ok(), |bytes: &[u8]| from_slice_tagged(bytes).ok());
    bench.codec(workload, codec, write, read, |loaded: &T| loaded == value);
}

/// Declares the types twice, plain and marked, and gives the row for lists of `Element`s that `make` makes.
macro_rules! row {
    ($bench:ident, $workload:literal, { $($item:item)* }, $make:expr) => {{
        {
            $(#[derive(Serialize, Deserialize, PartialEq)] $item)*
            time::<Vec<Element>>(&mut $bench, $workload, "scylla plain", &many(COUNT, $make));
        }
        {
            $(#[serializable] #[derive(Serialize, Deserialize, PartialEq)] $item)*

            #[serializable]
            #[derive(Serialize, Deserialize, PartialEq)]
            struct Holder {
                list: Vec<Element>,
            }

            let holder = Holder { list: many(COUNT, $make) };
            time(&mut $bench, $workload, "scylla held", &holder);
            time(&mut $bench, $workload, "scylla bare", &holder.list);
        }
        let over = |codec| pair($bench.ratios($workload, codec, &["scylla plain"]));
        vec![$workload.into(), over("scylla held"), over("scylla bare")]
    }};
}

/// The row for an enum with these serde attributes.
macro_rules! enum_row {
    ($bench:ident, $workload:literal, $($tagging:tt)*) => {
        row!(
            $bench,
            $workload,
            {
                #[serde($($tagging)*)]
                enum Element { Wait, Say { text: String }, Walk { x: f32, y: f32 } }
            },
            |rng| match rng.u8(..3) {
                0 => Element::Wait,
                1 => Element::Say { text: word(rng) },
                _ => Element::Walk { x: rng.f32(), y: rng.f32() },
            }
        )
    };
}

fn main() {
    let mut bench = Bench::default();
    let rows = [
        row!(
            bench,
            "a struct with a string",
            {
                struct Element {
                    name: String,
                    health: u32,
                }
            },
            |rng| { Element { name: word(rng), health: rng.u32(..999) } }
        ),
        row!(
            bench,
            "a struct with an option",
            {
                struct Element {
                    target: Option<u32>,
                    rank: u8,
                }
            },
            |rng| { Element { target: rng.bool().then(|| rng.u32(..999)), rank: rng.u8(..9) } }
        ),
        enum_row!(bench, "tag", tag = "kind"),
        enum_row!(bench, "tag and content", tag = "kind", content = "with"),
        enum_row!(bench, "untagged", untagged),
        row!(
            bench,
            "flatten",
            {
                struct Place {
                    x: f32,
                    y: f32,
                }
                struct Element {
                    name: String,
                    health: u32,
                    #[serde(flatten)]
                    place: Place,
                }
            },
            |rng| Element {
                name: word(rng),
                health: rng.u32(..999),
                place: Place { x: rng.f32(), y: rng.f32() }
            }
        ),
    ];
    print_table(&["A list of", "In a marked struct", "In a plain `Vec`"], rows);
}
