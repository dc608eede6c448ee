//! Checks tags, expressions and `when` conditions against the variables in scope.

use serde_json::Value;
use tiphys_api::{FieldPath, Segment, suggest};
use tiphys_template::{TagKind, VariableUse, check_when, expression_variables, tags};

use super::problem::{Report, Severity};
use super::scope::{ROOTS, Scope, Usage, root_of};
use super::text::{Step, fill_tags, is_templated, visit_strings};

/// Checks every string in `json`, which is the field at `path`.
pub(super) fn check(report: &mut Report, json: &Value, path: &FieldPath, scope: &Scope<'_>) {
    visit_strings(json, &mut |way, text| Field { base: path, way, text, scope }.check(report));
}

/// Checks that an expression parses, and returns the variables that it uses. One with a tag is not whole yet.
pub(super) fn check_syntax(
    report: &mut Report,
    expression: &str,
    path: impl FnOnce() -> FieldPath,
) -> Vec<VariableUse> {
    if expression.is_empty() || expression.contains("{{") {
        return Vec::new();
    }
    expression_variables(expression).unwrap_or_else(|error| {
        report.warning(path(), format!("the expression cannot be read: {error}")).excerpt(expression);
        Vec::new()
    })
}

struct Field<'a> {
    base: &'a FieldPath,
    way: &'a [Step<'a>],
    text: &'a str,
    scope: &'a Scope<'a>,
}

impl Field<'_> {
    fn path(&self) -> FieldPath {
        self.base.join(&self.way.iter().map(Segment::from).collect())
    }

    fn check(&self, report: &mut Report) {
        use Step::{Index, Key};

        let mut rest = self.text;
        for tag in tags(self.text) {
            rest = &self.text[tag.span.end..];
            match tag.kind {
                TagKind::Simple => self.check_tag(report, tag.body, self.usage_at(tag.span.start)),
                TagKind::Expression => self.check_expression(report, tag.body, |_| true),
            }
        }
        if let Some((_, unclosed)) = rest.split_once("{{") {
            self.check_unclosed(report, unclosed.trim_start());
        }
        let is_argo_variable = |name: &str| ROOTS.contains(&root_of(name));
        match self.way {
            [Key("when")] | [.., Key("prometheus"), Index(_), Key("when")] => self.check_when(report),
            [Key("withItems" | "plugin"), ..] | [.., Key("labels" | "annotations" | "nodeSelector"), _] => {}
            [.., Key("expression" | "fromExpression")] | [Key("http"), Key("successCondition")] => {
                self.check_expression(report, self.text, is_argo_variable);
            }
            _ => {}
        }
    }

    fn usage_at(&self, offset: usize) -> Usage {
        let is_argument = matches!(self.way, [Step::Key("arguments"), _, _, Step::Key("value" | "from")]);
        if is_argument && offset == 0 && !self.text.starts_with("{{ ") { Usage::Argument } else { Usage::Tag }
    }

    fn check_tag(&self, report: &mut Report, name: &str, usage: Usage) {
        if let Some((outer, inner)) = name.rsplit_once("{{") {
            // The inner tag completes the name of the outer one, unless the outer one was never closed.
            if outer.contains('}') {
                self.check_unclosed(report, outer);
            }
            return report.at_most(Severity::Warning, |report| self.check_tag(report, inner.trim(), Usage::Tag));
        }
        if !is_claimed(name) && name != "item" {
            return self.check_foreign_tag(report, name);
        }
        if let Err(unknown) = self.scope.look_up(name, usage) {
            let message = format!("failed to resolve {{{{{name}}}}}: {}", unknown.reason);
            report.add(unknown.severity, self.path(), message).excerpt(name).suggest_with(|| self.scope.suggest(name));
        }
    }

    /// Another program's tag is no problem, but one that is a letter or two from a variable is a slip.
    fn check_foreign_tag(&self, report: &mut Report, name: &str) {
        let Some((root, rest)) = name.split_once('.') else { return };
        let Some(meant) = suggest(root, ROOTS).map(|root| format!("{root}.{rest}")) else { return };
        if self.scope.look_up(&meant, Usage::Tag).is_ok() {
            let message = format!("{{{{{name}}}}} is not a variable, so it stays as it is");
            report.warning(self.path(), message).excerpt(name).suggest_with(|| Some(meant));
        }
    }

    fn check_unclosed(&self, report: &mut Report, after_braces: &str) {
        let name = after_braces.split(|c: char| c.is_whitespace() || "{}'\"".contains(c)).next().unwrap_or_default();
        if is_claimed(name) || name == "item" {
            // Argo reads on to the next `}}` of the template's JSON, and then judges the name by how it begins.
            let unknown = self.scope.look_up(&format!("{name}}}"), Usage::Tag).err().filter(|_| is_claimed(name));
            let severity = unknown.map_or(Severity::Warning, |unknown| unknown.severity);
            report.add(severity, self.path(), format!("the tag {{{{{name} is not closed with }}}}")).excerpt(name);
        }
    }

    /// Argo checks no expression before it runs it, so these are all warnings.
    fn check_expression(&self, report: &mut Report, expression: &str, is_checked: impl Fn(&str) -> bool) {
        for VariableUse { name, guarded, .. } in check_syntax(report, expression, || self.path()) {
            if !guarded
                && is_checked(&name)
                && let Err(unknown) = self.scope.look_up(&name, Usage::Expression)
            {
                let message = format!("the expression uses {name}: {}", unknown.reason);
                let excerpt = if expression.contains(&name) { &name } else { expression };
                report.warning(self.path(), message).excerpt(excerpt).suggest_with(|| self.scope.suggest(&name));
            }
        }
    }

    fn check_when(&self, report: &mut Report) {
        if tags(self.text).any(|tag| tag.body.contains("{{")) {
            return;
        }
        let Err(error) = check_when(&fill_tags(self.text, "x")) else { return };
        // A tag may stand for a number as well as a word, or even for an operator.
        let fills = |filler| check_when(&fill_tags(self.text, filler)).is_ok();
        if !(is_templated(self.text) && ["1", "==", "+ 1 +"].into_iter().any(fills)) {
            report.warning(self.path(), format!("the condition cannot be read: {error}"));
        }
    }
}

/// Whether a simple tag is one that has to resolve.
fn is_claimed(name: &str) -> bool {
    name.split_once('.').is_some_and(|(root, _)| ROOTS.contains(&root))
}
