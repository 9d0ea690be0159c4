//! Every form that a marked type takes, as `tests/frozen/forms` holds it. The files never change, so a
//! change here must still load them.

/// Declares all the forms at one version. None has a step, so a lost `$version` fails the load.
macro_rules! forms {
    ($module:ident, $version:literal) => {
        #[allow(clippy::type_complexity, clippy::redundant_allocation, reason = "one of each, side by side")]
        pub mod $module {
            use std::cell::RefCell;
            use std::collections::BTreeMap;
            use std::fmt::Debug;
            use std::rc::{self, Rc};
            use std::sync::{self, Arc, Mutex, RwLock};

            use scylla_ser::{polymorphic, serializable};
            use serde::{Deserialize, Serialize};

            macro_rules! marked {
                ($item:item) => {
                    #[serializable(version = $version)]
                    #[derive(Serialize, Deserialize, Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
                    $item
                };
            }

            macro_rules! plain {
                ($item:item) => {
                    #[derive(Serialize, Deserialize, Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
                    $item
                };
            }

            marked! { pub struct Named { size: u8, zero: u32, title: String, absent: Option<i8> } }
            marked! { pub struct Empty {} }
            marked! { pub struct Unit; }
            marked! { pub struct Newtype(u16); }
            marked! { pub struct Tuple(u8, String); }
            marked! { pub struct Wrapper(Named); }
            marked! { pub struct Generic<T> { inner: T } }
            marked! { #[serde(transparent)] pub struct Transparent { inner: Newtype } }
            marked! { #[serde(tag = "kind")] pub struct Labelled { size: u8 } }
            marked! { #[serde(from = "u8", into = "u8")] pub struct Converted { level: u8 } }
            marked! {
                pub struct Sparse {
                    #[serde(default, skip_serializing_if = "Vec::is_empty")]
                    list: Vec<u8>,
                    size: u8,
                }
            }
            marked! {
                pub struct Dollars {
                    #[serde(rename = "$type")]
                    kind: u8,
                    #[serde(rename = "$id")]
                    id: u8,
                    #[serde(rename = "$$ref")]
                    reference: u8,
                }
            }
            plain! { pub struct Point { x: i8 } }
            marked! { pub enum External { Unit, Newtype(Named), Tuple(u8, u8), Fields { x: u8 } } }
            marked! {
                #[serde(tag = "kind")]
                pub enum Internal { Unit, Marked(Named), Plain(Point), Enum(External), Fields { x: u8 } }
            }
            marked! {
                #[serde(tag = "t", content = "c")]
                pub enum Adjacent { Unit, Newtype(Named), Tuple(u8, u8), Fields { x: u8 } }
            }
            marked! {
                #[serde(untagged)]
                pub enum Untagged { Fields { x: u8 }, Marked(Named), Tuple(u8, u8), Text(String), Unit }
            }
            marked! { pub struct FlatPlain { own: u8, #[serde(flatten)] point: Point } }
            marked! {
                pub struct FlatMarked<T> {
                    own: u8,
                    #[serde(flatten)]
                    inner: T,
                    #[serde(flatten)]
                    rest: BTreeMap<String, u8>,
                }
            }
            plain! { pub struct InPlain<T> { outer: u8, #[serde(flatten)] inner: T } }
            plain! { #[serde(tag = "tag")] pub enum UnderTag { Holds(Named), Inside { named: Named } } }
            plain! { #[serde(untagged)] pub enum UnderUntagged { Number(u8), Holds(Named) } }

            impl From<u8> for Converted {
                fn from(level: u8) -> Self {
                    Self { level }
                }
            }

            impl From<Converted> for u8 {
                fn from(converted: Converted) -> Self {
                    converted.level
                }
            }

            #[polymorphic]
            pub trait Object: Debug {}
            #[polymorphic]
            impl Object for Named {}
            #[polymorphic]
            impl Object for Unit {}
            #[polymorphic]
            impl Object for Wrapper {}
            #[polymorphic]
            impl Object for External {}
            #[polymorphic]
            impl Object for Internal {}
            #[polymorphic]
            impl Object for FlatPlain {}
            #[polymorphic]
            impl Object for Point {}
            #[polymorphic(name = "InPlain")]
            impl Object for InPlain<Named> {}

            /// What formats that store no names can hold.
            pub type Positional = (
                Named,
                Empty,
                Unit,
                Newtype,
                Tuple,
                Wrapper,
                Generic<Named>,
                Transparent,
                Converted,
                Vec<External>,
            );

            #[derive(Serialize, Deserialize, Debug)]
            pub struct Values {
                positional: Positional,
                structs: (Labelled, [Sparse; 2], Dollars),
                enums: (Vec<Internal>, Vec<Adjacent>, Vec<Untagged>),
                flattened: (FlatPlain, FlatMarked<Named>, FlatMarked<Option<Named>>, FlatMarked<External>),
                in_plain: (InPlain<Named>, InPlain<Option<Named>>, InPlain<External>, InPlain<Dollars>),
                buffered: (Vec<UnderTag>, Vec<UnderUntagged>),
                objects: Vec<Box<dyn Object>>,
            }

            #[serializable(version = $version)]
            #[derive(Serialize, Deserialize, Debug)]
            pub struct Pointers<T> {
                pub early: rc::Weak<RefCell<T>>,
                pub fixed: [Rc<T>; 2],
                pub cells: [Rc<RefCell<T>>; 2],
                pub atomic: [Arc<T>; 2],
                pub mutex: Arc<Mutex<T>>,
                pub lock: Arc<RwLock<T>>,
                pub late: sync::Weak<Mutex<T>>,
            }

            #[serializable(version = $version)]
            #[derive(Serialize, Deserialize, Debug)]
            pub struct Forms {
                /// Three times, since binary stores a first and a second use differently from the rest.
                values: Vec<Values>,
                keys: (
                    BTreeMap<Newtype, u8>,
                    BTreeMap<Named, u8>,
                    BTreeMap<External, u8>,
                    BTreeMap<Rc<Named>, u8>,
                ),
                pub named: Pointers<Named>,
                wrapped:
                    (Pointers<Wrapper>, Pointers<External>, Pointers<Untagged>, Pointers<InPlain<Named>>),
                pub shared_objects: [Rc<dyn Object>; 2],
            }

            fn named() -> Named {
                Named { size: 7, zero: 0, title: "axe".into(), absent: None }
            }

            fn externals() -> Vec<External> {
                vec![
                    External::Unit,
                    External::Newtype(named()),
                    External::Tuple(1, 2),
                    External::Fields { x: 3 },
                ]
            }

            pub fn positional() -> Positional {
                (
                    named(),
                    Empty {},
                    Unit,
                    Newtype(300),
                    Tuple(1, "two".into()),
                    Wrapper(named()),
                    Generic { inner: named() },
                    Transparent { inner: Newtype(4) },
                    Converted { level: 5 },
                    externals(),
                )
            }

            fn beside_a_map<T>(inner: T) -> FlatMarked<T> {
                FlatMarked { own: 1, inner, rest: [("extra".into(), 2)].into() }
            }

            fn in_plain<T>(inner: T) -> InPlain<T> {
                InPlain { outer: 1, inner }
            }

            pub fn values() -> Values {
                let dollars = Dollars { kind: 1, id: 2, reference: 3 };
                let flat_plain = FlatPlain { own: 1, point: Point { x: -1 } };
                Values {
                    positional: positional(),
                    structs: (
                        Labelled { size: 1 },
                        [Sparse { list: vec![], size: 1 }, Sparse { list: vec![2], size: 3 }],
                        dollars.clone(),
                    ),
                    enums: (
                        vec![
                            Internal::Unit,
                            Internal::Marked(named()),
                            Internal::Plain(Point { x: 1 }),
                            Internal::Enum(External::Tuple(1, 2)),
                            Internal::Fields { x: 2 },
                        ],
                        vec![
                            Adjacent::Unit,
                            Adjacent::Newtype(named()),
                            Adjacent::Tuple(1, 2),
                            Adjacent::Fields { x: 3 },
                        ],
                        vec![
                            Untagged::Fields { x: 1 },
                            Untagged::Marked(named()),
                            Untagged::Tuple(1, 2),
                            Untagged::Text("text".into()),
                            Untagged::Unit,
                        ],
                    ),
                    flattened: (
                        flat_plain.clone(),
                        beside_a_map(named()),
                        beside_a_map(Some(named())),
                        beside_a_map(External::Fields { x: 1 }),
                    ),
                    in_plain: (
                        in_plain(named()),
                        in_plain(None),
                        in_plain(External::Unit),
                        in_plain(dollars),
                    ),
                    buffered: (
                        vec![UnderTag::Holds(named()), UnderTag::Inside { named: named() }],
                        vec![UnderUntagged::Number(1), UnderUntagged::Holds(named())],
                    ),
                    objects: vec![
                        Box::new(named()),
                        Box::new(Unit),
                        Box::new(Wrapper(named())),
                        Box::new(External::Tuple(1, 2)),
                        Box::new(Internal::Marked(named())),
                        Box::new(flat_plain),
                        Box::new(Point { x: 1 }),
                        Box::new(in_plain(named())),
                    ],
                }
            }

            fn pointers<T: Clone>(value: T) -> Pointers<T> {
                let (fixed, atomic) = (Rc::new(value.clone()), Arc::new(value.clone()));
                let (cell, mutex) =
                    (Rc::new(RefCell::new(value.clone())), Arc::new(Mutex::new(value.clone())));
                Pointers {
                    early: Rc::downgrade(&cell),
                    fixed: [fixed.clone(), fixed],
                    cells: [cell.clone(), cell],
                    atomic: [atomic.clone(), atomic],
                    late: Arc::downgrade(&mutex),
                    mutex,
                    lock: Arc::new(RwLock::new(value)),
                }
            }

            pub fn forms() -> Forms {
                let object: Rc<dyn Object> = Rc::new(named());
                Forms {
                    values: vec![values(), values(), values()],
                    keys: (
                        [(Newtype(1), 1)].into(),
                        [(named(), 1)].into(),
                        externals().into_iter().zip(1..).collect(),
                        [(Rc::new(named()), 1)].into(),
                    ),
                    named: pointers(named()),
                    wrapped: (
                        pointers(Wrapper(named())),
                        pointers(External::Unit),
                        pointers(Untagged::Fields { x: 1 }),
                        pointers(in_plain(named())),
                    ),
                    shared_objects: [object.clone(), object],
                }
            }
        }
    };
}

forms!(first, 1);
forms!(second, 2);
