//! A crate of items. The program never builds a `Wand`, so a linker may drop its impl.

#[scylla_ser::polymorphic]
pub trait Item: std::fmt::Debug {}

pub mod weapons {
    #[derive(serde::Serialize, serde::Deserialize, Debug)]
    pub struct Sword(pub u8);

    #[scylla_ser::polymorphic]
    impl crate::Item for Sword {}
}

pub mod magic {
    #[scylla_ser::serializable(version = 2)]
    #[migration(from = 1, to = 2, renames = [("uses", "charges")])]
    #[derive(serde::Serialize, serde::Deserialize, Debug)]
    pub struct Wand {
        charges: u8,
    }

    #[scylla_ser::polymorphic]
    impl crate::Item for Wand {}
}
