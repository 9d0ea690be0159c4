//! Field types that the macro must not get wrong.

use std::cell::RefCell;
use std::rc::Rc;

use scylla_ser::{ErrorKind, serializable, to_json};
use serde::{Deserialize, Serialize};

use crate::common::*;

#[test]
fn arrays_of_any_length_are_plain_fields() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Chunk {
        blocks: [u16; 4096],
        light: Box<[[u8; 33]; 40]>,
        signs: Option<[String; 33]>,
    }

    let chunk = Chunk {
        blocks: std::array::from_fn(|at| at as u16),
        light: Box::new([[7; 33]; 40]),
        signs: Some(std::array::from_fn(|at| at.to_string())),
    };
    round_trips(&chunk);
    assert_eq!(serde_json::from_str::<Chunk>(&serde_json::to_string(&chunk).unwrap()).unwrap(), chunk);
    assert_eq!(postcard::from_bytes::<Chunk>(&postcard::to_stdvec(&chunk).unwrap()).unwrap(), chunk);
}

#[test]
fn long_arrays_may_hold_plain_types_and_stand_in_containers() {
    const LEN: usize = 40;
    #[derive(Serialize, Deserialize, Debug, Clone, Copy, PartialEq)]
    struct Tile {
        height: u8,
    }
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Region {
        tiles: [[Tile; 33]; 2],
        spare: Option<Box<[Tile; LEN]>>,
        layers: std::collections::BTreeMap<u8, (bool, [u8; 64])>,
    }

    let tile = Tile { height: 3 };
    round_trips(&Region {
        tiles: [[tile; 33]; 2],
        spare: Some(Box::new([tile; LEN])),
        layers: [(1, (true, [2; 64]))].into(),
    });
}

#[test]
fn a_long_array_refuses_another_length() {
    #[serializable]
    #[derive(Deserialize)]
    #[allow(dead_code, reason = "it never loads")]
    struct Row([u16; 40]);

    for length in [39, 41] {
        for error in load_errors::<Row>(&vec![1u16; length]) {
            assert_eq!(error.kind(), ErrorKind::Data, "{error}");
        }
    }
}

#[test]
fn a_long_array_of_pointers_keeps_their_identity() {
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Shelf([Rc<RefCell<u8>>; 40]);

    let jar = Rc::new(RefCell::new(1));
    each_load(&Shelf(std::array::from_fn(|_| jar.clone())), |shelf: Shelf| {
        assert_eq!(Rc::strong_count(&shelf.0[0]), 40);
    });
}

#[test]
fn a_users_own_arc_is_not_taken_for_a_pointer() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Arc<T> {
        radius: T,
    }
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Path {
        first: Arc<f32>,
        rest: Vec<Arc<f32>>,
    }

    let path = Path { first: Arc { radius: 1.5 }, rest: vec![Arc { radius: 2.5 }] };
    assert_eq!(
        to_json(&path).unwrap(),
        r#"{"$type":"Path","$version":1,"first":{"radius":1.5},"rest":[{"radius":2.5}]}"#
    );
    round_trips(&path);
}

/// bevy_ecs has such an impl. It overflows the trait solver (E0275) wherever generated code asks
/// whether a reference to a type that is not yet inferred can be iterated.
#[test]
fn a_recursive_into_iterator_impl_does_not_break_lists_of_pointers() {
    use std::sync::Arc;

    struct Res<T>(T);
    impl<'a, T> IntoIterator for &'a Res<T>
    where
        &'a T: IntoIterator,
    {
        type Item = <&'a T as IntoIterator>::Item;
        type IntoIter = <&'a T as IntoIterator>::IntoIter;

        fn into_iter(self) -> Self::IntoIter {
            self.0.into_iter()
        }
    }
    #[serializable]
    #[derive(Serialize, Deserialize)]
    struct Meshes {
        all: Vec<Arc<u8>>,
    }

    let mesh = Arc::new(1);
    each_load(&Meshes { all: vec![mesh.clone(), mesh] }, |meshes: Meshes| {
        let meshes = Res(meshes.all);
        let counts: Vec<_> = <&Res<Vec<_>>>::into_iter(&meshes).map(Arc::strong_count).collect();
        assert_eq!(counts, [2, 2]);
    });
}
