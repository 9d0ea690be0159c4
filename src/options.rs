//! The plain switches of [`Settings`](crate::Settings), small enough to copy into every call.

/// Which encoding a call writes or reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Format {
    /// UTF-8 JSON text.
    #[default]
    Json,
    /// The tagged little-endian binary format.
    Binary,
}

/// What a save does on meeting the same `Rc` or `Arc` target again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum References {
    /// Write it once and refer to it afterwards, so that it loads shared.
    #[default]
    Preserve,
    /// Fail: the data must be a strict tree.
    Error,
    /// Write null where the pointer is a `Weak` or sits in an `Option`, and fail elsewhere.
    Ignore,
}

#[derive(Clone, Copy, Debug)]
// Each call compares them with those of an idle writer or load, which is quicker if no gap lies between them.
#[repr(C)]
pub(crate) struct Options {
    pub max_input: u64,
    pub max_expansion: u32,
    pub max_depth: u16,
    pub format: Format,
    pub references: References,
    pub skip_nulls: bool,
    pub skip_defaults: bool,
    pub emit_ids: bool,
    pub type_info: bool,
    pub version_info: bool,
    pub drop_outside_links: bool,
    pub dotnet: bool,
    pub check_shape: bool,
    pub pretty: bool,
    pub keep_backup: bool,
    pub compress: bool,
}

impl PartialEq for Options {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.packed() == other.packed()
    }
}

impl Options {
    pub const DEFAULT: Self = Self {
        format: Format::Json,
        references: References::Preserve,
        skip_nulls: false,
        skip_defaults: false,
        emit_ids: true,
        type_info: true,
        version_info: true,
        drop_outside_links: false,
        dotnet: false,
        check_shape: true,
        pretty: false,
        keep_backup: false,
        compress: false,
        max_input: 1 << 30,
        max_depth: 64,
        max_expansion: 128,
    };

    /// All of them, in a form that the compiler compares a word at a time.
    #[inline]
    fn packed(&self) -> (u64, u32, u16, u64, u64) {
        let Self {
            max_input,
            max_expansion,
            max_depth,
            format,
            references,
            skip_nulls,
            skip_defaults,
            emit_ids,
            type_info,
            version_info,
            drop_outside_links,
            dotnet,
            check_shape,
            pretty,
            keep_backup,
            compress,
        } = *self;
        let first = [
            format as u8,
            references as u8,
            skip_nulls.into(),
            skip_defaults.into(),
            emit_ids.into(),
            type_info.into(),
            version_info.into(),
            drop_outside_links.into(),
        ];
        let rest = [dotnet, check_shape, pretty, keep_backup, compress, false, false, false].map(u8::from);
        (max_input, max_expansion, max_depth, u64::from_le_bytes(first), u64::from_le_bytes(rest))
    }

    /// Whether fields that are zero are left out. Binary only shortens them.
    #[inline]
    pub fn omits_zeros(&self) -> bool {
        self.format == Format::Json && self.skip_defaults
    }

    /// The same options, with nothing left out.
    pub fn complete(self) -> Self {
        Self { skip_nulls: false, skip_defaults: false, type_info: true, version_info: true, ..self }
    }
}
