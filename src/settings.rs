//! [`Settings`] and its setters. What it can do is in `calls` and `file`.

use std::any::TypeId;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use crate::custom::{CustomSerializer, Registered};
use crate::error::{Error, Result};
use crate::extensions::Extensions;
use crate::limits::DEPTH_CEILING;
use crate::migrate::{AddedStep, AddedSteps, Concrete, Marked, Routes, StepInfo, StepKind, TypeInfo};
use crate::options::{Format, Options, References};
use crate::session::{Links, Session};
use crate::value::Value;

/// How to save and load. Cheap to clone, and shareable between threads.
///
/// ```
/// use scylla_ser::{Format, Settings};
///
/// let settings = Settings::default().format(Format::Binary).max_depth(16);
/// let bytes = settings.serialize(&[1.5, 2.5])?;
/// assert_eq!(settings.deserialize::<Vec<f64>>(&bytes)?, [1.5, 2.5]);
/// # Ok::<(), scylla_ser::Error>(())
/// ```
#[derive(Clone)]
pub struct Settings {
    pub(crate) options: Options,
    pub(crate) extensions: Option<Arc<Extensions>>,
}

// For the free functions. Settings that have just been made are slow to compare, which shows in a small message.
pub(crate) static JSON: Settings = Settings { options: Options::DEFAULT, extensions: None };
pub(crate) static BINARY: Settings =
    Settings { options: Options { format: Format::Binary, ..Options::DEFAULT }, extensions: None };

/// JSON on one line, with nothing left out.
impl Default for Settings {
    #[inline]
    fn default() -> Self {
        Self { options: Options::DEFAULT, extensions: None }
    }
}

macro_rules! setters {
    ($($(#[$attribute:meta])* $name:ident($value:ident: $type:ty);)*) => {$(
        $(#[$attribute])*
        #[inline]
        #[must_use]
        pub fn $name(mut self, $value: $type) -> Self {
            self.options.$name = $value;
            self
        }
    )*};
}

impl Settings {
    /// JSON, indented with tabs.
    #[inline]
    pub fn readable_json() -> Self {
        Self::default().pretty(true)
    }

    /// Binary with numbers, booleans and short strings in the fewest bytes. Nothing is lost.
    #[inline]
    pub fn compact_binary() -> Self {
        Self::default().format(Format::Binary).skip_nulls(true).skip_defaults(true)
    }

    setters! {
        /// The encoding. The default is JSON.
        format(format: Format);
        /// In JSON, leaves out struct fields that are `None`, except a marked type's that have a
        /// serde default. In a plain struct it acts as `skip_serializing_if = "Option::is_none"`.
        /// Binary has one byte for a null either way.
        skip_nulls(skip: bool);
        /// In JSON, leaves out a marked struct's fields that are zero, false, empty or `None` and
        /// have no serde default; load with the same setting. In binary, stores values in the
        /// fewest bytes, which any settings can load.
        skip_defaults(skip: bool);
        /// What a save does on meeting a pointee again.
        references(references: References);
        /// Whether pointees carry `$id`. If not, they are counted in order, links may only lead
        /// back, and loading needs the same setting and the same fields. The default is true.
        emit_ids(emit: bool);
        /// Whether marked types carry `$type`. Trait objects always do. The default is true.
        type_info(write: bool);
        /// Whether version 1 is written. Later versions always are. The default is true.
        version_info(write: bool);
        /// Whether JSON goes on several indented lines.
        pretty(pretty: bool);
        /// Whether a live `Weak` whose target nothing in the save owns is saved as dead. By
        /// default it fails the save.
        drop_outside_links(drop: bool);
        /// Whether to read what Json.NET, System.Text.Json and Unity write, such as lists under `$values`,
        /// `$id` and `$type` in dictionaries, and type names with a namespace and assembly.
        dotnet(accept: bool);
        /// The most bytes that a reader, a file or decompressed data may have. The default is 1 GiB.
        max_input(bytes: u64);
        /// How many times the input's size `$ref` copies and repeated names may produce. Inputs
        /// count as at least 64 KiB. The default is 128.
        max_expansion(multiple: u32);
        /// Whether `save`, `pack` and `snapshot` refuse a value that would load in another shape: with
        /// an entry or element lost or gained, as another variant or kind of value, or with other
        /// sharing. Without it they only check that it loads. The default is true.
        check_shape(check: bool);
        /// Whether `save` keeps the file that it replaces, at [`backup_path`](crate::file::backup_path).
        keep_backup(keep: bool);
        /// Whether `save` compresses, with LZ4.
        #[cfg(feature = "compression")]
        compress(compress: bool);
    }

    /// How deep structs, sequences, maps and enum payloads may nest, counted afresh in each
    /// pointee. The default is 64, and anything above 4096 means 4096.
    #[must_use]
    pub fn max_depth(mut self, levels: usize) -> Self {
        self.options.max_depth = levels.min(DEPTH_CEILING.into()) as u16;
        self
    }

    /// What [`pretty`](Self::pretty) JSON is indented with. The default is a tab. Anything but
    /// whitespace fails the save.
    #[must_use]
    pub fn indent(self, indent: impl Into<String>) -> Self {
        self.extend(|extensions| extensions.indent = Some(indent.into()))
    }

    /// Loads a `$type` of `old` as `new`, unless `old` is still registered for the trait.
    #[must_use]
    pub fn alias(self, old: impl Into<String>, new: impl Into<String>) -> Self {
        self.extend(|extensions| _ = extensions.aliases.insert(old.into(), new.into()))
    }

    /// Uses `serializer` for `T`, in preference to one that is [registered](crate::custom::register)
    /// globally.
    #[must_use]
    pub fn serializer<T: 'static>(self, serializer: impl CustomSerializer<T>) -> Self {
        self.extend(|extensions| extensions.insert(TypeId::of::<T>(), Arc::new(Registered::new(serializer))))
    }

    /// Adds an `edit` step to `T`. Added steps join the declared ones in the search for the
    /// shortest path, and replace one between the same versions.
    #[must_use]
    pub fn edit_step<T: Marked>(
        self,
        from: u32,
        to: u32,
        step: impl Fn(&mut Value) -> StepResult<()> + Send + Sync + 'static,
    ) -> Self {
        self.add_step::<T>(StepInfo::new(from, to, StepKind::Edit), AddedStep::edit(step))
    }

    /// Adds a `with` step to `T`. See [`Settings::edit_step`].
    ///
    /// `adds` lists the fields that data from before this step may lack, by today's stored names.
    #[must_use]
    pub fn with_step<T: Concrete>(
        self,
        from: u32,
        to: u32,
        adds: &'static [&'static str],
        step: impl Fn(T) -> StepResult<T> + Send + Sync + 'static,
    ) -> Self {
        self.add_step::<T>(StepInfo::new(from, to, StepKind::With).adding(adds), AddedStep::with(step))
    }

    /// Adds a `convert` step to `T`, from an old type that is plain or marked at version 1. See
    /// [`Settings::edit_step`].
    #[must_use]
    pub fn convert_step<Old: DeserializeOwned, T: Concrete>(
        self,
        from: u32,
        to: u32,
        step: impl Fn(Old) -> StepResult<T> + Send + Sync + 'static,
    ) -> Self {
        self.add_step::<T>(StepInfo::new(from, to, StepKind::Convert), AddedStep::convert(step))
    }

    /// The encoding that these settings write.
    pub fn get_format(&self) -> Format {
        self.options.format
    }

    /// The depth limit.
    pub fn get_max_depth(&self) -> usize {
        self.options.max_depth.into()
    }

    /// What a save does on meeting a pointee again.
    pub fn get_references(&self) -> References {
        self.options.references
    }

    /// Whether nulls are left out.
    pub fn get_skip_nulls(&self) -> bool {
        self.options.skip_nulls
    }

    /// Whether zero values are left out or shortened.
    pub fn get_skip_defaults(&self) -> bool {
        self.options.skip_defaults
    }

    /// Whether JSON is indented.
    pub fn get_pretty(&self) -> bool {
        self.options.pretty
    }

    pub(crate) fn added_steps(&self) -> impl Iterator<Item = &AddedSteps> {
        self.extensions.iter().flat_map(|extensions| extensions.all::<AddedSteps>())
    }

    pub(crate) fn steps_added_to(&self, info: &TypeInfo) -> Option<&AddedSteps> {
        self.added_steps().find(|added| std::ptr::eq(added.info, info))
    }

    pub(crate) fn routes_of(&self, info: &'static TypeInfo) -> &Routes {
        self.steps_added_to(info).map_or(info.routes(), |added| &added.routes)
    }

    fn add_step<T: Marked>(self, info: StepInfo, step: AddedStep) -> Self {
        self.extend(|extensions| {
            let earlier = extensions.get::<AddedSteps>(typeid::of::<T>()).cloned();
            let mut steps = earlier.unwrap_or_else(|| AddedSteps::new(T::type_info()));
            steps.add(info, step);
            extensions.insert(typeid::of::<T>(), steps);
        })
    }

    pub(crate) fn extend(mut self, change: impl FnOnce(&mut Extensions)) -> Self {
        change(Arc::make_mut(self.extensions.get_or_insert_default()));
        self
    }

    /// The indent of pretty JSON, or `None` for one line.
    #[inline]
    pub(crate) fn indentation(&self) -> Result<Option<&str>> {
        if !self.options.pretty {
            return Ok(None);
        }
        let indent =
            self.extensions.as_ref().and_then(|extensions| extensions.indent.as_deref()).unwrap_or("\t");
        if indent.contains(|c| !matches!(c, ' ' | '\t' | '\n' | '\r')) {
            return Err(Error::data(format_args!(
                "the indent {indent:?} would not be valid JSON; use spaces or tabs"
            )));
        }
        Ok(Some(indent))
    }

    #[inline]
    pub(crate) fn session(&self) -> Session {
        Session::new(self.options, self.extensions.clone())
    }

    /// The settings of a running call. Another format has none.
    pub(crate) fn of(session: &Session) -> Self {
        match session.links {
            Links::Copied => Self::default(),
            _ => Self { options: session.options, extensions: session.extensions.clone() },
        }
    }
}

/// What a step added on [`Settings`] returns. `?` works on any error, and on strings.
pub type StepResult<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Never shows a key.
impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("options", &self.options).finish_non_exhaustive()
    }
}
