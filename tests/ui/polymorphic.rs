use scylla_ser::polymorphic;

#[polymorphic]
trait Item {}

struct Stack<T>(T);

#[polymorphic(name = "Named")]
trait NameOnTheTrait {}

#[polymorphic]
trait Generic<T> {}

#[polymorphic]
struct OnAStruct;

#[polymorphic]
impl Stack<u8> {}

#[polymorphic]
impl<T> Item for Stack<T> {}

#[polymorphic]
impl Item for Stack<u32> {}

#[polymorphic(alias = "Short")]
impl Item for u16 {}

#[polymorphic(name = "Byte", name = "Octet")]
impl Item for u8 {}

fn main() {}
