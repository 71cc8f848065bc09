#![cfg(test)]

mod expressions;
mod strings;
mod trees;

use whip_syntax::ast::{Expr, ItemKind};

fn expression(text: &str) -> Expr {
    let source = format!("assert {text}");
    let mut parse = whip_syntax::parse(&source, 0);
    assert_eq!(parse.errors, []);
    let ItemKind::Assert(expr) = parse.items.remove(0).kind else { panic!("not an assertion") };
    assert!(parse.items.is_empty());
    expr
}
