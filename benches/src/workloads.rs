//! The list of workloads, each as a plain value, with its marked twin and its form for the peers.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::records::*;
use crate::{fory, real_file};

/// A type that serde's formats can store.
pub trait Stored: Serialize + DeserializeOwned + PartialEq + Clone {}

impl<T: Serialize + DeserializeOwned + PartialEq + Clone> Stored for T {}

/// A type that the peers with derives of their own can store.
pub trait Peer:
    fory::Serializer<Target = Self> + savefile::Serialize + savefile::Deserialize + PartialEq
{
}

impl<T: fory::Serializer<Target = T> + savefile::Serialize + savefile::Deserialize + PartialEq> Peer for T {}

/// Times one workload.
pub trait Timer {
    fn time<Plain: Stored, Marked: Stored>(
        &mut self,
        name: &'static str,
        plain: &Plain,
        peer: &impl Peer,
        fory: fory::Fory,
    );
}

/// The workloads that the means are taken over.
pub const LARGE: [&str; 11] = [
    "OpenCiv3 save",
    "Minecraft blocks",
    "players",
    "records",
    "mesh",
    "canada",
    "number arrays",
    "maps",
    "tile map",
    "glam vectors",
    "enums with payloads",
];

pub fn time_all(timer: &mut impl Timer) {
    macro_rules! time {
        ($name:literal, $marked:ty, $value:expr; $($registered:ty),*) => {{
            let value = $value;
            timer.time::<_, $marked>($name, &value, &value, fory!(false; $($registered),*));
        }};
    }
    if let Some(text) = real_file("openciv3-save.json") {
        use openciv3::*;
        time!("OpenCiv3 save", marked::openciv3::Save, serde_json::from_str::<Save>(&text).unwrap();
            Empty, ExtraInfo, Overlays, Bonus, Tile, Terrain, Resource, Unit, Experience, Map, GameData, Save);
    }
    if let Some(text) = real_file("minecraft-blocks.json") {
        time!("Minecraft blocks", Vec<marked::Block>, serde_json::from_str::<Vec<Block>>(&text).unwrap(); BlockState, Block);
    }
    time!("players", Vec<marked::Player>, many::<_, Vec<_>>(2000, player); Rarity, Vec3, Item, Player);
    time!("records", Vec<marked::Record>, many::<_, Vec<_>>(50_000, record); Record);
    time!("mesh", Vec<marked::Triangle>, many::<_, Vec<_>>(30_000, triangle); Vec3, Triangle);
    if let Some(text) = real_file("canada.json") {
        time!("canada", marked::Canada, serde_json::from_str::<Canada>(&text).unwrap(); Geometry, Feature, Canada);
    }
    time!("number arrays", marked::Arrays, arrays(); Arrays);
    time!("maps", marked::Maps, maps(); Vec3, Maps);
    time!("tile map", Vec<marked::Chunk>, many::<_, Vec<_>>(128, chunk); Square, Chunk);
    let bodies: Vec<_> = many(30_000, body);
    let for_peers: Vec<_> = bodies.iter().map(peer_body).collect();
    timer.time::<_, Vec<marked::Body>>("glam vectors", &bodies, &for_peers, fory!(false; PeerBody));
    time!("enums with payloads", Vec<marked::Order>, many::<_, Vec<_>>(50_000, order); Order);
    time!("quests", Vec<marked::Quest>, many::<_, Vec<_>>(3000, quest); Rarity, Vec3, Stage, Quest);
    time!("animation", Vec<marked::Track>, many::<_, Vec<_>>(1000, track); Vec3, Keyframe, Track);
    time!("one message", marked::Message, message(); Vec3, Message);
}

/// The same value as another type that is stored alike.
pub fn twin<T: DeserializeOwned>(value: &impl Serialize) -> T {
    scylla_ser::from_slice_tagged(&scylla_ser::to_vec_tagged(value).unwrap()).unwrap()
}
