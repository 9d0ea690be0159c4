//! What the caller of a load gives to the steps that types declare.

use std::any::{Any, TypeId, type_name};
use std::sync::Arc;

use super::marked::Outcome;
use crate::error::{Error, ErrorKind};
use crate::read::Load;
use crate::settings::Settings;

/// Keeps a context apart from whatever else the settings hold for its type.
struct Context<C>(Arc<C>);

impl Settings {
    /// Gives `context` to every step that is declared with `context = C`, in place of any earlier `C`. An
    /// `Arc<C>` will do too. Each step asks for one type, and the settings can hold many.
    ///
    /// ```
    /// # use scylla_ser::{Settings, serializable};
    /// struct Prices { potion: u32 }
    ///
    /// #[serializable(version = 2)]
    /// #[migration(from = 1, to = 2, context = Prices, adds = ["price"], with = |_, prices| Self { price: prices.potion })]
    /// #[derive(serde::Deserialize)]
    /// struct Potion { price: u32 }
    ///
    /// let settings = Settings::default().step_context(Prices { potion: 30 });
    /// assert_eq!(settings.deserialize::<Potion>(b"{}")?.price, 30);
    /// # Ok::<(), scylla_ser::Error>(())
    /// ```
    #[must_use]
    pub fn step_context<C: Any + Send + Sync>(self, context: C) -> Self {
        self.extend(|extensions| extensions.insert(TypeId::of::<C>(), Context(Arc::new(context))))
    }
}

/// The running load's context of this type.
pub fn step_context<C: Any>() -> Outcome<Arc<C>> {
    let load = Load::running();
    let given = load.as_ref().and_then(|load| load.session.extensions.as_ref()).and_then(|given| {
        let shared = || given.get::<Context<Arc<C>>>(TypeId::of::<Arc<C>>()).map(|context| &*context.0);
        given.get::<Context<C>>(TypeId::of::<C>()).map(|context| &context.0).or_else(shared)
    });
    given.cloned().ok_or_else(|| absent(load.as_deref(), type_name::<C>()))
}

/// It is the caller's mistake and says nothing of the data, so no untagged enum may try another variant.
#[cold]
fn absent(load: Option<&Load>, name: &str) -> String {
    let cause =
        format!("the step needs the context `{name}`; give it to the load with Settings::step_context");
    if let Some(load) = load {
        load.session.fatal(Error::new(ErrorKind::Migration, &cause));
    }
    cause
}

/// Gives a closure its arguments' types, and its context.
pub fn in_context<A, C, R>(context: &C, step: impl FnOnce(A, &C) -> R) -> impl FnOnce(A) -> R {
    move |argument| step(argument, context)
}
