//! The places where an item can stand, declared marked and plain, for today's item and the old ones.

use std::rc::{Rc, Weak};

use scylla_ser::graph::Shared;
use scylla_ser::serializable;
use serde::{Deserialize, Serialize};

/// Where the item stands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Position {
    Field,
    List,
    Key,
    Wrapper,
    Pointer,
    ForwardLink,
    Flattened,
    FlattenedSome,
    FlattenedNone,
    BesideFlattenedMap,
    InternalNewtype,
    InternalField,
    Adjacent,
    UntaggedNewtype,
    UntaggedField,
}

impl Position {
    pub const ALL: [Self; 15] = [
        Self::Field,
        Self::List,
        Self::Key,
        Self::Wrapper,
        Self::Pointer,
        Self::ForwardLink,
        Self::Flattened,
        Self::FlattenedSome,
        Self::FlattenedNone,
        Self::BesideFlattenedMap,
        Self::InternalNewtype,
        Self::InternalField,
        Self::Adjacent,
        Self::UntaggedNewtype,
        Self::UntaggedField,
    ];
}

/// What lies around that place.
#[derive(Debug, Clone, Copy)]
pub enum Around {
    Nothing,
    Pointer,
    InternalTag,
    Untagged,
    Flatten,
}

impl Around {
    pub const ALL: [Self; 5] =
        [Self::Nothing, Self::Pointer, Self::InternalTag, Self::Untagged, Self::Flatten];
}

type SharedRc<T> = Shared<Rc<T>>;
type SharedWeak<T> = Shared<Weak<T>>;

/// Puts the same attributes on each item.
macro_rules! each_with {
    (@one [$(#[$attribute:meta])*] $item:item) => {
        $(#[$attribute])*
        $item
    };
    ($attributes:tt $($item:item)*) => {
        $(each_with!(@one $attributes $item);)*
    };
}

macro_rules! places {
    ($module:ident, $item:ident, $strong:ident, $weak:ident, $attributes:tt) => {
        pub mod $module {
            use std::collections::BTreeMap;

            use super::*;

            type Held = crate::items::$item;

            each_with! {
                $attributes

                pub enum Place {
                    Field { item: Held },
                    List(Vec<Option<Held>>),
                    Key(BTreeMap<Held, u8>),
                    Wrapper(Wrapper),
                    Pointer($strong<Held>, $strong<Held>),
                    ForwardLink($weak<Held>, $strong<Held>),
                    Flattened(Flattened),
                    FlattenedOption(FlattenedOption),
                    BesideMap(BesideMap),
                    Internal(Internal),
                    Adjacent(Adjacent),
                    Untagged(Untagged),
                    Behind($strong<Place>),
                    Within(Within),
                }

                #[serde(transparent)]
                pub struct Wrapper(Held);

                pub struct Flattened {
                    own: u8,
                    #[serde(flatten)]
                    item: Held,
                }

                pub struct FlattenedOption {
                    own: u8,
                    #[serde(flatten)]
                    item: Option<Held>,
                }

                pub struct BesideMap {
                    #[serde(flatten)]
                    item: Held,
                    #[serde(flatten)]
                    rest: BTreeMap<String, u8>,
                }

                #[serde(tag = "kind")]
                pub enum Internal {
                    Newtype(Held),
                    Field { item: Held },
                    Around { place: Box<Place> },
                }

                #[serde(tag = "t", content = "c")]
                pub enum Adjacent {
                    Newtype(Held),
                }

                /// The last variant takes any object that the others fail on.
                #[serde(untagged)]
                pub enum Untagged {
                    Cursed { level: u32, curse: u8 },
                    Newtype(Held),
                    Field { item: Held },
                    Around { place: Box<Place> },
                    Anything {},
                }

                pub struct Within {
                    #[serde(flatten)]
                    places: BTreeMap<String, Place>,
                }
            }

            #[allow(clippy::useless_conversion, reason = "only plain types wrap their pointers")]
            pub fn place(position: Position, around: Around, item: Held) -> Place {
                let place = match position {
                    Position::Field => Place::Field { item },
                    Position::List => {
                        Place::List(vec![Some(item.clone()), None, Some(item.clone()), Some(item)])
                    }
                    Position::Key => Place::Key([(item, 1)].into()),
                    Position::Wrapper => Place::Wrapper(Wrapper(item)),
                    Position::Pointer => {
                        let pointer = Rc::new(item);
                        Place::Pointer(pointer.clone().into(), pointer.into())
                    }
                    Position::ForwardLink => {
                        let pointer = Rc::new(item);
                        Place::ForwardLink(Rc::downgrade(&pointer).into(), pointer.into())
                    }
                    Position::Flattened => Place::Flattened(Flattened { own: 1, item }),
                    Position::FlattenedSome => {
                        Place::FlattenedOption(FlattenedOption { own: 1, item: Some(item) })
                    }
                    Position::FlattenedNone => Place::FlattenedOption(FlattenedOption { own: 1, item: None }),
                    Position::BesideFlattenedMap => {
                        Place::BesideMap(BesideMap { item, rest: [("luck".into(), 3)].into() })
                    }
                    Position::InternalNewtype => Place::Internal(Internal::Newtype(item)),
                    Position::InternalField => Place::Internal(Internal::Field { item }),
                    Position::Adjacent => Place::Adjacent(Adjacent::Newtype(item)),
                    Position::UntaggedNewtype => Place::Untagged(Untagged::Newtype(item)),
                    Position::UntaggedField => Place::Untagged(Untagged::Field { item }),
                };
                match around {
                    Around::Nothing => place,
                    Around::Pointer => Place::Behind(Rc::new(place).into()),
                    Around::InternalTag => Place::Internal(Internal::Around { place: place.into() }),
                    Around::Untagged => Place::Untagged(Untagged::Around { place: place.into() }),
                    Around::Flatten => Place::Within(Within { places: [("inner".into(), place)].into() }),
                }
            }
        }
    };
}

places!(marked, Item, Rc, Weak, [#[serializable] #[derive(Serialize, Deserialize, Debug)]]);
places!(marked_old, OldItem, Rc, Weak, [#[serializable] #[derive(Serialize, Deserialize)]]);
places!(plain, Item, SharedRc, SharedWeak, [#[derive(Serialize, Deserialize, Debug)]]);
places!(plain_old, OldItem, SharedRc, SharedWeak, [#[derive(Serialize, Deserialize)]]);
