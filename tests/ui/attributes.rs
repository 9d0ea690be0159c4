use std::rc::Rc;

use scylla_ser::serializable;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serializable]
struct BelowTheDerive;

#[serializable(version = 0)]
#[derive(Serialize)]
struct VersionZero;

#[serializable(alias = "")]
#[derive(Serialize)]
struct EmptyAlias;

#[serializable(version = 2, version = 3)]
#[derive(Serialize)]
struct TwoVersions;

#[serializable(name = "Hero")]
#[derive(Serialize)]
struct UnknownArgument;

#[serializable]
#[derive(Serialize)]
#[scylla(required)]
struct RequiredOnTheType;

#[serializable]
#[derive(Serialize)]
#[serde(remote = "std::time::Duration")]
struct Remote;

#[serializable]
#[derive(Serialize)]
struct RequiredButSkipped {
    #[scylla(required)]
    #[serde(skip)]
    name: String,
}

#[serializable]
#[derive(Serialize)]
struct RequiredWithDefault {
    #[scylla(required)]
    #[serde(default)]
    name: String,
}

#[serializable]
#[derive(Serialize)]
struct FlattenedPointer {
    #[serde(flatten)]
    inner: Rc<u8>,
}

#[serializable]
#[derive(Serialize)]
struct UnreachablePointer {
    inner: Foreign<Rc<u8>>,
}

#[derive(Serialize)]
#[serde(bound = "")]
struct Foreign<T>(std::marker::PhantomData<T>);

#[serializable]
fn on_a_function() {}

#[serializable]
#[derive(Deserialize)]
#[serde(field_identifier)]
enum Identifier {
    Name,
}

#[serializable]
#[derive(Serialize)]
struct UnknownFieldArgument(#[scylla(optional)] u8);

#[serializable]
#[derive(Serialize)]
struct RequiredAndFlattened {
    #[scylla(required)]
    #[serde(flatten)]
    inner: (),
}

#[serializable]
#[derive(Serialize)]
enum RequiredOnAVariant {
    #[scylla(required)]
    Only,
}

#[serializable(version = 2)]
#[derive(Serialize)]
struct StepOnAField(#[migration(from = 1, to = 2, with = drop)] u8);

#[serializable(version = 2)]
#[migration(from = 1, to = 2, using = drop)]
#[derive(Serialize)]
struct UnknownStepKind;

#[serializable(version = 2)]
#[migration(from = 1, to = 2, with = drop, edit = drop)]
#[derive(Serialize)]
struct TwoStepKinds;

#[serializable]
#[derive(Serialize)]
struct PointerBehindAReference<'a>(&'a Rc<u8>);

fn main() {}
