//! The names that .NET's serializers store as a `$type`.

/// For an error that `dotnet(true)` would cure.
pub(crate) const HINT: &str = "this looks like a .NET document, which loads with Settings::dotnet(true)";

/// A name such as `Game.Weapon, Assembly-CSharp`.
#[derive(Clone, Copy)]
pub(crate) struct TypeName<'a> {
    /// With its namespace and type arguments, and without its assembly.
    path: &'a str,
    has_assembly: bool,
}

impl<'a> TypeName<'a> {
    pub fn of(stored: &'a str) -> Self {
        // Type arguments stand in brackets, and have assemblies of their own.
        let mut brackets = 0usize;
        for (at, byte) in stored.bytes().enumerate() {
            match byte {
                b'[' => brackets += 1,
                b']' => brackets = brackets.saturating_sub(1),
                b',' if brackets == 0 => return Self { path: &stored[..at], has_assembly: true },
                _ => {}
            }
        }
        Self { path: stored, has_assembly: false }
    }

    /// The namespace and the class.
    fn without_arguments(self) -> &'a str {
        self.path.split('[').next().unwrap_or(self.path)
    }

    fn last_word(self) -> &'a str {
        let path = self.without_arguments();
        path.rsplit(['.', '+']).next().unwrap_or(path)
    }

    fn is_array(self) -> bool {
        self.path.ends_with("[]") || self.path.ends_with(",]")
    }

    /// `Weapon`, out of `Game.Weapon`. An array of weapons has no class.
    pub fn class(self) -> Option<&'a str> {
        if self.is_array() { None } else { Some(self.last_word()) }
    }

    /// Whether it is an array or one of .NET's own classes, and so says nothing about the game's data.
    pub fn is_built_in(self) -> bool {
        self.is_qualified() && (self.is_array() || self.path.starts_with("System."))
    }

    /// Whether it has an assembly or a namespace, which sets it apart from a user's text.
    pub fn is_qualified(self) -> bool {
        let path = self.without_arguments();
        let is_path = !path.is_empty()
            && path.chars().all(|c| c.is_alphanumeric() || matches!(c, '.' | '+' | '`' | '_'));
        let has_namespace = path.contains('.') && self.last_word().starts_with(char::is_uppercase);
        is_path && (self.has_assembly || has_namespace)
    }
}
