//! Which fields a `with` step can reach, if its closure shows that.
//!
//! A step that may look behind a link needs every unfinished pointee to hold its own data first, which takes most of the
//! time of a cross-linked load. Most steps only change a number or a name. Whatever is not plainly such a step counts as
//! one that looks.

use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Expr, Ident, Member, Pat, Stmt};

/// The only fields that `function` reads, changes or drops, if it is a closure that passes all others on unseen.
pub fn touched_fields(function: &Expr) -> Option<Vec<Member>> {
    let closure = match function {
        Expr::Group(group) => return touched_fields(&group.expr),
        Expr::Closure(closure) if closure.inputs.len() == 1 => closure,
        _ => return None,
    };
    let mut uses = Uses { argument: bound_name(&closure.inputs[0])?, touched: Vec::new(), is_unclear: false };
    uses.visit_result(&closure.body);
    (!uses.is_unclear).then_some(uses.touched)
}

/// The name, if `pattern` binds nothing but the whole value.
fn bound_name(pattern: &Pat) -> Option<Ident> {
    match pattern {
        Pat::Type(typed) => bound_name(&typed.pat),
        Pat::Ident(name) if name.by_ref.is_none() && name.subpat.is_none() => Some(name.ident.unraw()),
        _ => None,
    }
}

/// What the body of a closure does with its argument.
struct Uses {
    argument: Ident,
    touched: Vec<Member>,
    /// It may do more than touch those fields.
    is_unclear: bool,
}

impl Uses {
    fn is_argument(&self, expr: &Expr) -> bool {
        let Expr::Path(path) = expr else { return false };
        path.path.get_ident().is_some_and(|name| name.unraw() == self.argument)
    }

    /// Visits the expression that the closure returns, which must be the argument, or a struct that takes its other fields.
    fn visit_result(&mut self, result: &Expr) {
        match result {
            _ if self.is_argument(result) => {}
            Expr::Struct(literal) if literal.rest.as_deref().is_some_and(|rest| self.is_argument(rest)) => {
                for field in &literal.fields {
                    self.touched.push(field.member.clone());
                    self.visit_field_value(field);
                }
            }
            Expr::Block(block) if block.label.is_none() => {
                let Some((Stmt::Expr(last, None), before)) = block.block.stmts.split_last() else {
                    self.is_unclear = true;
                    return;
                };
                for statement in before {
                    self.visit_stmt(statement);
                }
                self.visit_result(last);
            }
            _ => self.is_unclear = true,
        }
    }
}

impl Visit<'_> for Uses {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Field(field) if self.is_argument(&field.base) => self.touched.push(field.member.clone()),
            Expr::Return(_) | Expr::Verbatim(_) => self.is_unclear = true,
            _ if self.is_argument(expr) => self.is_unclear = true,
            _ => visit::visit_expr(self, expr),
        }
    }

    /// A later variable of the same name would be taken for the argument.
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.is_unclear |= pattern.ident.unraw() == self.argument;
        visit::visit_pat_ident(self, pattern);
    }

    // Each of these may hide a use of the argument, or give its name another meaning.

    fn visit_macro(&mut self, _: &syn::Macro) {
        self.is_unclear = true;
    }

    fn visit_attribute(&mut self, _: &syn::Attribute) {
        self.is_unclear = true;
    }

    fn visit_item(&mut self, _: &syn::Item) {
        self.is_unclear = true;
    }
}

#[cfg(test)]
mod tests {
    use quote::ToTokens;

    use super::touched_fields;

    fn touched(function: &str) -> Option<String> {
        let members = touched_fields(&syn::parse_str(function).unwrap())?;
        Some(members.iter().map(|member| member.to_token_stream().to_string()).collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_closure_that_passes_its_argument_on_shows_the_fields_that_it_touches() {
        for (function, fields) in [
            ("|same| same", ""),
            ("|old: Self| Self { gold: old.silver * 10, ..old }", "gold silver"),
            ("|mut old| { old.name.push('!'); old.0 += 1; old }", "name 0"),
            ("|r#old| -> Self { Self { gold: round(old.gold), ..old } }", "gold gold"),
        ] {
            assert_eq!(touched(function).as_deref(), Some(fields), "{function}");
        }
    }

    #[test]
    fn any_other_function_may_touch_every_field() {
        for function in [
            "migrate",
            "|old, context| old",
            "|Self { gold, parent }| Self { gold, parent }",
            "|old| migrate(old)",
            "|old| Self::default()",
            "|old| Self { gold: old.total(), ..old }",
            "|old| Self { gold: total(&old), ..old }",
            "|old| Self { gold: (|| old)().gold, ..old }",
            r#"|old| Self { name: format!("{old:?}"), ..old }"#,
            "|old| { let copy = Holder { old }; copy.old }",
            "|old| { let old = other(); old }",
            "|old| { if is_new() { return Self::default(); } old }",
            // `Ok` may be any function.
            "|old| Ok(old)",
            "|old| { use other as old; old }",
            "|old| if is_new() { old } else { migrate(old) }",
        ] {
            assert_eq!(touched(function), None, "{function}");
        }
    }
}
