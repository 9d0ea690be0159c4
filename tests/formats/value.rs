use scylla_ser::{Value, from_json, from_slice_tagged, from_value, to_value, to_vec_tagged};

fn parse(json: &str) -> Value {
    from_json(json).unwrap()
}

#[test]
fn keys_keep_their_order_and_numbers_their_width() {
    assert_eq!(
        parse(r#"{"z":1,"a":340282366920938463463374607431768211455}"#).to_string(),
        r#"{"z":1,"a":340282366920938463463374607431768211455}"#
    );
    let bytes = to_vec_tagged(&(1u8, -2i32, 0.1f32)).unwrap();
    assert_eq!(to_vec_tagged(&from_slice_tagged::<Value>(&bytes).unwrap()).unwrap(), bytes);
}

#[test]
fn equality_ignores_order_and_width() {
    assert_eq!(
        parse(r#"{"a":1,"b":[0.1]}"#),
        [("b", Value::from([0.1f32])), ("a", 1u8.into())].into_iter().collect::<Value>()
    );
    assert_ne!(parse(r#"{"a":1}"#), parse(r#"{"a":1.0}"#));
    assert_ne!(parse(r#"{"a":1}"#), parse(r#"{"a":1,"b":2}"#));
}

#[test]
fn edits_are_short() {
    let mut value = parse(r#"{"hp":7,"name":"Ada Lovelace","x":1,"y":2,"class":{"Mage":3},"tags":["Old"]}"#);
    assert!(value.rename("hp", "health") && !value.rename("absent", "still_absent"));
    assert!(value["class"].rename_variant("Mage", "Wizard"));
    value["tags"].iter_mut().for_each(|tag| _ = tag.rename_variant("Old", "New"));
    let name = value.remove("name").unwrap();
    value["first"] = name.as_str().and_then(|name| name.split(' ').next()).into();
    value.nest("at", ["x", "y", "z"]);
    assert_eq!(
        value.to_string(),
        r#"{"health":7,"class":{"Wizard":3},"tags":["New"],"first":"Ada","at":{"x":1,"y":2}}"#
    );
}

#[test]
fn a_value_of_the_wrong_kind_never_panics() {
    let mut value = Value::from(5);
    assert!(value["a"][3].is_null() && value.remove("a").is_none() && value.iter().next().is_none());
    value["a"][1] = true.into();
    assert_eq!(value.to_string(), r#"{"a":[null,true]}"#);
}

#[test]
fn typed_values_go_through_it() {
    let typed = (std::collections::BTreeMap::from([(5u8, Some(None::<u8>))]), 'x', f32::INFINITY);
    let value = to_value(&typed).unwrap();
    assert_eq!(value[0]["5"], Value::from(Some(None::<u8>)));
    assert_eq!(from_value::<(_, char, f32)>(value).unwrap(), typed);
}

#[test]
fn equality_is_transitive() {
    let numbers: [Value; 4] = [0.1f32.into(), 0.1f64.into(), f64::from(0.1f32).into(), f32::NAN.into()];
    let objects = [r#"{"a":1,"a":2}"#, r#"{"a":0,"a":2}"#, r#"{"a":2}"#, r#"{"a":2,"a":1}"#];
    let values: Vec<Value> =
        objects.map(|text| scylla_ser::from_json(text).unwrap()).into_iter().chain(numbers).collect();
    let first_equal: Vec<_> = values.iter().map(|a| values.iter().position(|b| a == b).unwrap()).collect();
    assert_eq!(first_equal, [0, 0, 0, 3, 4, 4, 6, 7]);
}

#[test]
fn the_parts_of_a_value_are_serde_types_too() {
    use scylla_ser::value::{Key, Number, Object};
    let mut object = Object::new();
    object.extend([("$id", 1u8), ("hp", 2)]);
    crate::common::round_trips(&(
        object,
        Number::from(u64::MAX),
        Number::from(f64::INFINITY),
        Key::from("hp"),
    ));
    assert!(scylla_ser::from_json::<Object>("[]").unwrap_err().message().contains("expected an object"));
}

#[test]
fn a_value_is_a_deserializer_that_runs_steps_and_keeps_sharing() {
    use std::rc::Rc;

    use serde::Deserialize;
    use serde::de::IntoDeserializer;

    #[scylla_ser::serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |pet| pet.rename("hp", "health"))]
    #[derive(Deserialize)]
    struct Pet {
        health: u8,
        home: Rc<u8>,
    }
    #[derive(Deserialize)]
    struct Pair {
        pets: (Pet, Pet),
    }

    let value = parse(r#"{"pets":[{"hp":1,"home":{"$id":1,"$value":7}},{"hp":2,"home":{"$ref":1}}]}"#);
    for pair in [Pair::deserialize(&value), Pair::deserialize(value.clone().into_deserializer())] {
        let (first, second) = pair.unwrap().pets;
        assert!((first.health, second.health) == (1, 2) && Rc::ptr_eq(&first.home, &second.home));
    }
    assert_eq!(*Pet::deserialize(&value["pets"][0]).unwrap().home, 7);
    assert_eq!(Pet::deserialize(value["pets"][0].clone()).unwrap().health, 1);
    assert_eq!(Value::deserialize(&value).unwrap(), value);
    assert_eq!(Pair::deserialize(parse(r#"{"pets":[{"hp":-1}]}"#)).err().unwrap().path(), "pets[0].health");
}

#[test]
fn a_step_can_read_a_part_of_its_value_as_a_type() {
    use serde::Deserialize;

    #[scylla_ser::serializable(version = 2)]
    #[migration(from = 1, to = 2, renames = [("w", "width")])]
    #[derive(Deserialize)]
    struct Size {
        width: u8,
    }
    #[scylla_ser::serializable(version = 2)]
    #[migration(from = 1, to = 2, edit = |room| Size::deserialize(&room["size"]).map(|size| room.insert("area", size.width * 2)))]
    #[derive(Deserialize)]
    struct Room {
        area: u8,
    }

    assert_eq!(from_json::<Room>(r#"{"size":{"w":3}}"#).unwrap().area, 6);
}
