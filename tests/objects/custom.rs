use std::cell::RefCell;
use std::rc::Rc;

use scylla_ser::custom::{self, Context, CustomSerializer};
use scylla_ser::graph::SharedCell;
use scylla_ser::tokens::{TokenReader, TokenWriter};
use scylla_ser::{ErrorKind, Format, Result, Settings, polymorphic, serializable, to_json};
use serde::{Deserialize, Serialize};

use crate::common::*;

/// Has no serde impls.
struct Foreign(SharedCell<Rc<RefCell<u8>>>);

struct ForeignSerializer;

impl CustomSerializer<Foreign> for ForeignSerializer {
    fn write(&self, value: &Foreign, writer: &mut impl TokenWriter, context: &Context) -> Result<()> {
        writer.write_start_object()?;
        writer.write_name("$id")?;
        writer.write_u64(context.depth() as u64)?;
        writer.write_name("met")?;
        writer.write_bool(context.references().unwrap().id_of(Rc::as_ptr(&value.0).addr()).is_some())?;
        writer.write_name("cell")?;
        writer.write_value(&value.0)?;
        writer.write_end_object()
    }

    fn read(&self, reader: &mut impl TokenReader, context: &Context) -> Result<Foreign> {
        assert_eq!(context.settings().get_max_depth(), 9);
        reader.read_start_object()?;
        assert_eq!((reader.read_name()?.as_str(), reader.read_u64()?), ("$id", context.depth() as u64));
        reader.skip()?;
        reader.read_name()?;
        let cell = reader.read_value()?;
        reader.read_end_object().map(|()| Foreign(cell))
    }
}

#[derive(Serialize, Deserialize)]
struct Holder {
    #[serde(with = "scylla_ser::custom")]
    foreign: Foreign,
}

#[test]
fn a_foreign_type_is_written_once_for_both_formats_and_keeps_its_pointers() {
    let cell = SharedCell(Rc::new(RefCell::new(7)));
    let holders = [(); 2].map(|()| Holder { foreign: Foreign(cell.clone()) });
    for settings in presets().map(|settings| settings.max_depth(9).serializer(ForeignSerializer)) {
        let [a, b]: [Holder; 2] = settings.deserialize(&settings.serialize(&holders).unwrap()).unwrap();
        assert!(Rc::ptr_eq(&a.foreign.0, &b.foreign.0));
    }
    assert_eq!(
        Settings::default().serializer(ForeignSerializer).serialize(&holders).unwrap(),
        br#"[{"foreign":{"$$id":2,"met":false,"cell":{"$id":1,"$value":7}}},{"foreign":{"$$id":2,"met":true,"cell":{"$ref":1}}}]"#
    );
    fails_to_save(&holders, ErrorKind::UnknownType, "[0].foreign", &["no custom serializer", "Foreign"]);
    fails_to_load::<Holder>(
        &serde_json::json!({"foreign": 1}),
        ErrorKind::UnknownType,
        "foreign",
        &["no custom serializer"],
    );
}

#[serializable]
#[derive(Serialize, Deserialize, Debug, PartialEq, Clone, Copy)]
struct Colour {
    grey: u8,
}

#[polymorphic]
trait Paint: std::fmt::Debug {}

#[polymorphic]
impl Paint for Colour {}

/// Stores the grey plus an offset, this many times.
struct Offset(u8, usize);

impl CustomSerializer<Colour> for Offset {
    fn write(&self, colour: &Colour, writer: &mut impl TokenWriter, _: &Context) -> Result<()> {
        (0..self.1).try_for_each(|_| writer.write_u8(colour.grey + self.0))
    }

    fn read(&self, reader: &mut impl TokenReader, _: &Context) -> Result<Colour> {
        Ok(Colour { grey: reader.read_u8()? - self.0 })
    }
}

#[test]
fn a_marked_type_is_overridden_globally_and_the_settings_win() {
    let colour = Colour { grey: 1 };
    let everywhere = (colour, scylla_ser::graph::Shared(Rc::new(colour)), Box::new(colour) as Box<dyn Paint>);
    custom::register(Offset(10, 1));
    assert_eq!(to_json(&everywhere).unwrap(), r#"[11,{"$id":1,"$value":11},{"$type":"Colour","$value":11}]"#);
    each_load(&everywhere, |loaded: (Colour, scylla_ser::graph::Shared<Rc<Colour>>, Box<dyn Paint>)| {
        assert_eq!(format!("{loaded:?}"), format!("{everywhere:?}"));
    });
    assert_eq!(serde_json::from_str::<Colour>(&serde_json::to_string(&colour).unwrap()).unwrap(), colour);
    assert_eq!(Settings::default().serializer(Offset(20, 1)).serialize(&colour).unwrap(), b"21");
    for (format, times) in [(Format::Json, 0), (Format::Binary, 2)] {
        let error =
            Settings::default().format(format).serializer(Offset(0, times)).serialize(&[colour]).unwrap_err();
        assert_error(&error, ErrorKind::Data, "[0]", &["exactly one"]);
    }
}

#[test]
fn a_serializer_that_hands_back_its_own_type_meets_the_depth_limit() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug)]
    struct Echo;
    impl CustomSerializer<Echo> for Echo {
        fn write(&self, echo: &Echo, writer: &mut impl TokenWriter, _: &Context) -> Result<()> {
            writer.write_value(echo)
        }

        fn read(&self, reader: &mut impl TokenReader, _: &Context) -> Result<Echo> {
            reader.read_value()
        }
    }
    let settings = Settings::default().serializer(Echo);
    assert_eq!(settings.serialize(&Echo).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(settings.deserialize::<Echo>(b"1").unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_serializer_used_on_its_own_overrides_its_root() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Score(u8);

    struct AsBool;

    impl CustomSerializer<Score> for AsBool {
        fn write(&self, value: &Score, writer: &mut impl TokenWriter, _: &Context) -> Result<()> {
            writer.write_bool(value.0 == 1)
        }

        fn read(&self, reader: &mut impl TokenReader, _: &Context) -> Result<Score> {
            reader.read_bool().map(|flag| Score(flag.into()))
        }
    }

    let (settings, mut bytes) = (binary().serializer(AsBool), Vec::new());
    Score(1).serialize(&mut settings.binary_serializer(&mut bytes)).unwrap();
    assert_eq!(bytes, settings.serialize(&Score(1)).unwrap());
    assert_eq!(Score::deserialize(&mut settings.binary_deserializer(&bytes)).unwrap(), Score(1));
}

#[test]
fn a_custom_type_that_stops_being_a_pointer_is_read_as_copies() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Level(u8);
    struct AsList;
    impl CustomSerializer<Level> for AsList {
        fn write(&self, level: &Level, out: &mut impl TokenWriter, _: &Context) -> scylla_ser::Result<()> {
            out.write_value(&[level.0])
        }

        fn read(&self, input: &mut impl TokenReader, _: &Context) -> scylla_ser::Result<Level> {
            input.read_start_array()?;
            let level = Level(input.read_u8()?);
            input.read_end_array().map(|()| level)
        }
    }

    let shared = scylla_ser::graph::Shared(Rc::new(Level(7)));
    for settings in presets().map(|settings| settings.serializer(AsList)) {
        let copies: [Level; 2] = settings.deserialize(&settings.serialize(&[&shared; 2]).unwrap()).unwrap();
        assert_eq!(copies, [Level(7), Level(7)]);
    }
}

#[test]
fn a_generic_marked_type_takes_its_serializer_only_on_a_field() {
    #[serializable]
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Slot<T>(T);
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Belt(#[serde(with = "scylla_ser::custom")] Slot<u8>, Slot<bool>);

    struct Doubled;
    impl CustomSerializer<Slot<u8>> for Doubled {
        fn write(&self, slot: &Slot<u8>, writer: &mut impl TokenWriter, _: &Context) -> Result<()> {
            writer.write_u8(slot.0 * 2)
        }

        fn read(&self, reader: &mut impl TokenReader, _: &Context) -> Result<Slot<u8>> {
            reader.read_u8().map(|number| Slot(number / 2))
        }
    }

    for plain in usual_settings() {
        let settings = plain.clone().serializer(Doubled);
        let belt = Belt(Slot(4), Slot(true));
        assert_eq!(settings.unpack::<Belt>(&settings.pack(&belt).unwrap()).unwrap(), belt);

        let words = ["Slot<u8>", "generic parameters"];
        let error = settings.serialize(&(Slot(true), Slot(4u8))).unwrap_err();
        assert_error(&error, ErrorKind::Data, "[1]", &words);
        let error = settings.deserialize::<Slot<u8>>(&plain.serialize(&8).unwrap()).unwrap_err();
        assert_error(&error, ErrorKind::Data, "", &words);
    }
}
