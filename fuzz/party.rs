//! One set of types, declared in several ways that each read by another path. `Debug` prints them alike.

/// Declares the types with these attributes on each, and with these further fields in each struct.
macro_rules! party {
    ($module:ident: $(#[$mark:meta])* { $($further:tt)* }) => {
        pub mod $module {
            use std::collections::BTreeMap;

            use serde::{Deserialize, Serialize};

            $(#[$mark])*
            #[derive(Serialize, Deserialize, Debug)]
            pub struct Party {
                name: String,
                $($further)*
                gold: u64,
                debt: i128,
                luck: f32,
                initial: char,
                members: Vec<Member>,
                trail: Vec<Spot>,
                heights: Vec<u32>,
                by_place: BTreeMap<(i8, Option<u8>), Mood>,
                by_name: BTreeMap<String, Option<Option<u8>>>,
                events: Vec<Event>,
                gifts: Vec<Gift>,
                notes: Vec<Note>,
            }

            $(#[$mark])*
            #[derive(Serialize, Deserialize, Debug)]
            struct Member {
                name: String,
                $($further)*
                level: u8,
                title: Option<String>,
                mood: Mood,
                #[serde(flatten)]
                post: Post,
            }

            $(#[$mark])*
            #[derive(Serialize, Deserialize, Debug)]
            struct Post {
                x: i16,
                is_lit: bool,
            }

            /// A list of these is a typed run.
            $(#[$mark])*
            #[derive(Serialize, Deserialize, Debug)]
            struct Spot {
                x: i32,
                $($further)*
                y: f32,
                is_lit: bool,
            }

            $(#[$mark])*
            #[derive(Serialize, Deserialize, Debug)]
            enum Mood {
                Calm,
                Humming(String),
                Pacing(i8, i8),
                Angry { $($further)* at: String },
            }

            $(#[$mark])*
            #[derive(Serialize, Deserialize, Debug)]
            #[serde(tag = "kind")]
            enum Event {
                Rest,
                Camp(Post),
                Fight { foe: String, $($further)* rounds: u16 },
            }

            $(#[$mark])*
            #[derive(Serialize, Deserialize, Debug)]
            #[serde(tag = "t", content = "c")]
            enum Gift {
                Nothing,
                Coins(u32),
                Map { $($further)* title: Option<String>, scale: u8 },
            }

            $(#[$mark])*
            #[derive(Serialize, Deserialize, Debug)]
            #[serde(untagged)]
            enum Note {
                Count(u32),
                Text(String),
                Flag(bool),
                Lines(Vec<String>),
                Place { page: u8, line: u8 },
            }
        }
    };
}

party!(today: #[scylla_ser::serializable] {});
party!(plain: {});

// What these write has a field that today's types must skip, so that they read it by a plan.
party!(padded: #[scylla_ser::serializable] { #[serde(default)] padding: u16, });

party!(mended:
    #[scylla_ser::serializable(version = 2)]
    #[migration(from = 1, to = 2, adds = [], with = |old| old)]
    {}
);

party!(edited:
    #[scylla_ser::serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |_| ())]
    {}
);
