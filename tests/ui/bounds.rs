use scylla_ser::migrate::TypeInfo;
use scylla_ser::{Settings, polymorphic, serializable};
use serde::Serialize;

#[polymorphic]
trait Item {}

struct Unregistered;

impl Item for Unregistered {}

#[serializable]
#[derive(Serialize)]
struct Generic<T>(T);

fn main() {
    TypeInfo::of::<Unregistered>();
    _ = Settings::default().with_step::<Generic<u8>>(1, 2, &[], Ok);
    _ = scylla_ser::from_json::<scylla_ser::poly::MaybeKnown<dyn Send>>("");
}
