//! Parsing `#[serializable(...)]`, `#[migration(...)]` and `#[scylla(...)]`.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::meta::ParseNestedMeta;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Error, Expr, LitInt, LitStr, Result, Token, Type};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Edit,
    Convert,
    With,
    Renames,
}

impl Kind {
    /// Its `StepKind` in generated code.
    pub fn path(self) -> TokenStream {
        match self {
            Self::Edit => quote!(__scylla::StepKind::Edit),
            Self::Convert => quote!(__scylla::StepKind::Convert),
            Self::With => quote!(__scylla::StepKind::With),
            Self::Renames => quote!(__scylla::StepKind::Renames),
        }
    }

    /// Whether it needs the data before that is read as today's type.
    pub fn reshapes(self) -> bool {
        matches!(self, Self::Edit | Self::Convert)
    }
}

pub struct Step {
    pub from: u32,
    pub to: u32,
    pub kind: Kind,
    /// A `renames` step has none.
    pub function: Option<Expr>,
    /// The type of the function's second argument.
    pub context: Option<Type>,
    pub adds: Vec<LitStr>,
    pub renames: Vec<(LitStr, LitStr)>,
    pub span: Span,
}

pub struct Arguments {
    pub version: u32,
    pub alias: Option<String>,
    pub old_names: Vec<String>,
    pub steps: Vec<Step>,
}

pub fn set<T>(slot: &mut Option<T>, meta: &ParseNestedMeta, value: T) -> Result<()> {
    slot.replace(value).map_or(Ok(()), |_| Err(meta.error("this argument is given twice")))
}

fn version(meta: &ParseNestedMeta) -> Result<u32> {
    let literal: LitInt = meta.value()?.parse()?;
    Some(literal.base10_parse()?)
        .filter(|&version| version > 0)
        .ok_or_else(|| Error::new(literal.span(), "versions start at 1"))
}

fn checked_name(literal: &LitStr) -> Result<String> {
    Some(literal.value())
        .filter(|name| !name.is_empty())
        .ok_or_else(|| Error::new(literal.span(), "a name cannot be empty"))
}

pub fn name(meta: &ParseNestedMeta) -> Result<String> {
    checked_name(&meta.value()?.parse()?)
}

fn list<T>(meta: &ParseNestedMeta, item: fn(ParseStream) -> Result<T>) -> Result<Vec<T>> {
    let (value, list);
    value = meta.value()?;
    syn::bracketed!(list in value);
    Ok(Punctuated::<T, Token![,]>::parse_terminated_with(&list, item)?.into_iter().collect())
}

pub fn names(meta: &ParseNestedMeta) -> Result<Vec<String>> {
    list(meta, <LitStr as Parse>::parse)?.iter().map(checked_name).collect()
}

fn pair(input: ParseStream) -> Result<(LitStr, LitStr)> {
    if !input.peek(syn::token::Paren) {
        return Err(input.error("expected a pair such as `(\"old\", \"new\")`"));
    }
    let names;
    syn::parenthesized!(names in input);
    let (old, _, new): (LitStr, Token![,], LitStr) = (names.parse()?, names.parse()?, names.parse()?);
    names.parse::<Option<Token![,]>>()?;
    Ok((old, new))
}

impl Arguments {
    pub fn parse(attributes: &[Attribute]) -> Result<Self> {
        let (mut current, mut alias, mut old_names, mut steps) = (None, None, None, Vec::new());
        for attribute in attributes {
            if attribute.path().is_ident("migration") {
                steps.push(Step::parse(attribute)?);
            } else if attribute.path().is_ident("scylla_type") {
                attribute.parse_nested_meta(|meta| {
                    match meta.path.require_ident()?.to_string().as_str() {
                        "version" => set(&mut current, &meta, version(&meta)?),
                        "alias" => set(&mut alias, &meta, name(&meta)?),
                        "old_names" => set(&mut old_names, &meta, names(&meta)?),
                        _ => Err(meta
                            .error("expected `version = 2`, `alias = \"Name\"` or `old_names = [\"Name\"]`")),
                    }
                })?;
            }
        }
        let arguments =
            Self { version: current.unwrap_or(1), alias, old_names: old_names.unwrap_or_default(), steps };
        arguments.check_steps()?;
        Ok(arguments)
    }

    /// Whether steps that pass `allowed` lead from `version` to the current one.
    fn reaches_current(&self, version: u32, allowed: fn(&Step) -> bool) -> bool {
        let mut reaching = vec![self.version];
        let mut steps: Vec<_> = self.steps.iter().filter(|step| allowed(step)).collect();
        steps.sort_by_key(|step| std::cmp::Reverse(step.from));
        for step in steps {
            if reaching.contains(&step.to) {
                reaching.push(step.from);
            }
        }
        reaching.contains(&version)
    }

    fn check_steps(&self) -> Result<()> {
        for (index, step @ Step { from, to, .. }) in self.steps.iter().enumerate() {
            let problem = if from >= to {
                "a step must lead forward: `from` must be less than `to`".to_owned()
            } else if *to > self.version {
                format!(
                    "this step leads past the current version, {}; raise it with #[serializable(version = {to})]",
                    self.version
                )
            } else if self.steps[..index].iter().any(|earlier| (earlier.from, earlier.to) == (*from, *to)) {
                format!("there is already a step from version {from} to {to}; merge the two")
            } else if step.kind == Kind::With
                && !self.reaches_current(*to, |step| !step.kind.reshapes())
                && self.steps.iter().any(|later| later.kind.reshapes() && later.from >= *to)
            {
                "a `with` step cannot come before an `edit` or `convert` step, since it loads the data as today's \
                 type and would lose what the later step needs; rewrite it as an `edit` step"
                    .to_owned()
            } else {
                continue;
            };
            return Err(Error::new(step.span, problem));
        }
        Ok(())
    }
}

impl Step {
    fn parse(attribute: &Attribute) -> Result<Self> {
        const USAGE: &str = "expected `from = 1, to = 2` and one of `renames = [(\"old\", \"new\")]`, `with = f`, \
                             `convert = f` or `edit = f`";
        const NEEDS_ADDS: &str = "a `with` step must list the fields that older data may lack, as in `adds = \
                                  [\"stamina\"]`, or `adds = []` if there are none; listing every field keeps the \
                                  behaviour of 0.1.0, which filled in any that was missing";
        const ADDS_ALONE: &str = "`adds` needs a `with` step that gives the new fields their values; if their \
                                  defaults will do, write `with = |old| old`";
        let (mut from, mut to, mut adds, mut renames, mut action) = (None, None, None, Vec::new(), None);
        let mut context = None::<Type>;
        attribute.parse_nested_meta(|meta| {
            let kind = match meta.path.require_ident()?.to_string().as_str() {
                "from" => return set(&mut from, &meta, version(&meta)?),
                "to" => return set(&mut to, &meta, version(&meta)?),
                "adds" => return set(&mut adds, &meta, list(&meta, <LitStr as Parse>::parse)?),
                "context" => return set(&mut context, &meta, meta.value()?.parse()?),
                "renames" => Kind::Renames,
                "edit" => Kind::Edit,
                "convert" => Kind::Convert,
                "with" => Kind::With,
                _ => return Err(meta.error(USAGE)),
            };
            let function = match kind {
                Kind::Renames => {
                    renames = list(&meta, pair)?;
                    None
                }
                _ => Some(function(&meta)?),
            };
            action.replace((kind, function)).map_or(Ok(()), |_| Err(meta.error(USAGE)))
        })?;
        let span = attribute.path().span();
        let (Some(from), Some(to), Some((kind, function))) = (from, to, action) else {
            let is_adds_alone = from.is_some() && to.is_some() && adds.is_some();
            return Err(Error::new(span, if is_adds_alone { ADDS_ALONE } else { USAGE }));
        };
        if kind == Kind::With && adds.is_none() {
            return Err(Error::new(span, NEEDS_ADDS));
        }
        if let (Kind::Renames, Some(context)) = (kind, &context) {
            return Err(Error::new(context.span(), "a `renames` step has no function to take a context"));
        }
        Ok(Self { from, to, kind, function, context, adds: adds.unwrap_or_default(), renames, span })
    }
}

fn function(meta: &ParseNestedMeta) -> Result<Expr> {
    match meta.value()?.parse()? {
        // serde's own attributes quote their paths.
        Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(path), .. }) => path.parse(),
        function => Ok(function),
    }
}

/// Refuses `#[name]` where it would do nothing.
pub fn refuse_misplaced(attributes: &[Attribute], name: &str, message: &str) -> Result<()> {
    let misplaced = attributes.iter().find(|attribute| attribute.path().is_ident(name));
    misplaced.map_or(Ok(()), |attribute| Err(Error::new_spanned(attribute, message)))
}

/// Whether a field has `#[scylla(required)]`.
pub fn is_required(attributes: &[Attribute]) -> Result<bool> {
    let mut required = false;
    for attribute in attributes.iter().filter(|attribute| attribute.path().is_ident("scylla")) {
        attribute.parse_nested_meta(|meta| {
            required = true;
            if meta.path.is_ident("required") {
                Ok(())
            } else {
                Err(meta.error("expected #[scylla(required)]"))
            }
        })?;
    }
    Ok(required)
}
