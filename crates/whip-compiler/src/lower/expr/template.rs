//! Strings with holes.

use whip_ir::{Expr, Text, Type, Value};
use whip_syntax::ast::{self, ExprKind, Part, Template};

use super::{Typed, UNKNOWN, array, as_constant, constant};
use crate::Code;
use crate::lower::Lowering;

/// The text of the parts, joined.
pub(in crate::lower) fn text_of(parts: Vec<Expr>) -> Expr {
    match parts.iter().map(as_constant).collect::<Option<Vec<Value>>>() {
        Some(values) => {
            constant(values.iter().map(|value| value.to_text().to_string()).collect::<String>())
        }
        None => Expr::Template(parts),
    }
}

impl<'a> Lowering<'_, 'a> {
    pub(in crate::lower) fn text(&mut self, template: &'a Template) -> Typed {
        if let Some(text) = template.constant() {
            let text = Text::from(text);
            return Typed::new(constant(&text), Type::Literal(text));
        }
        Typed::new(self.joined(&template.parts), Type::String)
    }

    fn joined(&mut self, parts: &'a [Part]) -> Expr {
        let lower = |part: &'a Part| match part {
            Part::Text(text) => constant(text),
            Part::Hole(hole) => self.shown(hole),
        };
        text_of(parts.iter().map(lower).collect())
    }

    /// A value that is about to become text.
    fn shown(&mut self, syntax: &'a ast::Expr) -> Expr {
        let typed = self.infer(syntax);
        self.revealed(typed, syntax)
    }

    fn revealed(&mut self, typed: Typed, syntax: &ast::Expr) -> Expr {
        if !self.cx.holds_secret(&typed.ty) {
            return typed.expr;
        }
        let message =
            format!("{} holds a secret, so it cannot become text", self.cx.quote(syntax.span));
        self.cx
            .error(Code::Secret, syntax.span, message)
            .help("pick the fields to show, or drop the secret with `redact`");
        UNKNOWN
    }

    /// A key, body or query: a string as it is, and any other value as JSON.
    pub(in crate::lower) fn stringified(&mut self, syntax: &'a ast::Expr) -> Expr {
        let typed = self.present(syntax);
        text_of(vec![self.revealed(typed, syntax)])
    }

    /// A prompt for a typed answer. With `{{ ctx.output_format }}`, the pieces around that hole.
    pub(in crate::lower) fn typed_prompt(&mut self, template: &'a Template) -> Expr {
        let is_free = self.binding("ctx").is_none();
        let is_format = |part: &Part| {
            let Part::Hole(ast::Expr { kind: ExprKind::Field(base, field), .. }) = part else {
                return false;
            };
            let is_ctx = matches!(&base.kind, ExprKind::Name(name) if name == "ctx");
            is_free && is_ctx && field.value == "output_format"
        };
        if !template.parts.iter().any(is_format) {
            return self.joined(&template.parts);
        }
        array(template.parts.split(is_format).map(|piece| self.joined(piece)).collect())
    }

    /// Literal text at even indexes, and the text of each hole at the odd ones.
    pub(in crate::lower) fn command_pieces(&mut self, template: &'a Template) -> Expr {
        let mut pieces = Vec::new();
        for part in &template.parts {
            match part {
                Part::Text(text) => pieces.push(constant(text)),
                Part::Hole(hole) => {
                    pieces.extend(pieces.len().is_multiple_of(2).then(|| constant("")));
                    pieces.push(text_of(vec![self.shown(hole)]));
                }
            }
        }
        array(pieces)
    }

    /// The template with its holes unfilled.
    pub(in crate::lower) fn as_written(&self, template: &Template) -> Expr {
        let show = |part: &Part| match part {
            Part::Text(text) => text.to_string(),
            Part::Hole(hole) => format!("{{{{ {} }}}}", self.on_one_line(hole)),
        };
        constant(template.parts.iter().map(show).collect::<String>())
    }

    /// The source of an expression, without the layout that formatting may change.
    fn on_one_line(&self, syntax: &ast::Expr) -> String {
        self.cx.files.text(syntax.span).split_whitespace().collect::<Vec<_>>().join(" ")
    }
}
