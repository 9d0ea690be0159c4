//! The manual. These are the pages under `docs/`, whose examples run as tests. Start with the [`tutorial`].

macro_rules! pages {
    ($($page:ident $label:literal $file:literal)*) => {
        /// Each page ends with where its links lead in the repository. These come first, and so win.
        macro_rules! links {
            () => {
                concat!($("[", $label, " page]: crate::guide::", stringify!($page), "\n",)*)
            };
        }
        pub(crate) use links;

        $(
            #[doc = links!()]
            #[doc = include_str!(concat!("../", $file, ".md"))]
            pub mod $page {}
        )*
    };
}

pages! {
    tutorial "tutorial" "docs/tutorial"
    versioning "versioning" "docs/versioning"
    patches "patches" "docs/patches"
    serde_attributes "serde-attributes" "docs/serde-attributes"
    graphs "graphs" "docs/graphs"
    trait_objects "trait-objects" "docs/trait-objects"
    files "files" "docs/files"
    schema_guard "schema-guard" "docs/schema-guard"
    settings "settings" "docs/settings"
    building "building" "docs/building"
    cli "cli" "docs/cli"
    cookbook "cookbook" "docs/cookbook"
    from_csharp "from-csharp" "docs/from-csharp"
    json_format "json-format" "docs/json-format"
    binary_format "binary-format" "docs/binary-format"
    container_format "container-format" "docs/container-format"
    performance "performance" "docs/performance"
    architecture "architecture" "ARCHITECTURE"
}
