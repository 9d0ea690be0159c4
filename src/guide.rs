//! The manual. These are the pages under `docs/`, whose examples run as tests.

macro_rules! pages {
    ($($page:ident $file:literal)*) => {$(
        #[doc = include_str!(concat!("../docs/", $file, ".md"))]
        pub mod $page {}
    )*};
}

pages! {
    versioning "versioning"
    graphs "graphs"
    trait_objects "trait-objects"
    files "files"
    schema_guard "schema-guard"
    settings "settings"
    cookbook "cookbook"
    from_csharp "from-csharp"
    json_format "json-format"
    binary_format "binary-format"
}
