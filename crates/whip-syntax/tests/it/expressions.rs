//! Precedence, and where an expression ends.

use whip_syntax::ast::{Expr, ExprKind};

use crate::expression;

/// The expression with every operation in parentheses.
fn grouped(expr: &Expr) -> String {
    let mut operands = Vec::new();
    expr.kind.for_each_operand(|operand| operands.push(grouped(operand)));
    match &expr.kind {
        ExprKind::Name(name) => name.to_string(),
        ExprKind::Int(int) => int.to_string(),
        ExprKind::Binary(operator, ..) => format!("({})", operands.join(&format!(" {operator} "))),
        ExprKind::Unary(operator, _) => format!("({operator} {})", operands[0]),
        ExprKind::Field(_, name) => format!("{}.{name}", operands[0]),
        ExprKind::Index(..) => format!("{}[{}]", operands[0], operands[1]),
        ExprKind::Call(name, _) => format!("{name}({})", operands.join(", ")),
        _ => format!("<{}>", operands.join(", ")),
    }
}

#[test]
fn operators_group_by_precedence() {
    for (written, meant) in [
        ("a || b && c or d", "((a or (b and c)) or d)"),
        ("not a == b and c", "((not (a == b)) and c)"),
        ("!a == b", "((not a) == b)"),
        ("1 - 2 - 3 * -4 % 5", "((1 - 2) - ((3 * (- 4)) % 5))"),
        ("a<-1", "(a < (- 1))"),
        ("a not in b.c[0]", "(a not in b.c[0])"),
        ("exists a.b and exists(c)", "((exists a.b) and exists(c))"),
        ("if a then b else c + 1", "<a, b, (c + 1)>"),
    ] {
        assert_eq!(grouped(&expression(written)), meant);
    }
}

#[test]
fn a_value_extends_as_far_as_the_grammar_allows() {
    assert_eq!(
        grouped(&expression("{ id t.id tries t.tries\n+ 1 state s }")),
        "<t.id, (t.tries + 1), s>"
    );
}

#[test]
fn a_bracket_continues_an_expression_only_on_its_line() {
    let errors = |text| whip_syntax::parse(text, 0).errors.len();
    assert_eq!(
        [errors("assert (a [0])"), errors("assert (a\n[0])"), errors("assert (f\n(0))")],
        [0, 1, 1]
    );
}
