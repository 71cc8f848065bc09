//! The lossless tree, built on demand from the ranges that the parser marked.

use std::cmp::Reverse;

use rowan::{GreenNodeBuilder, Language};

use crate::{SyntaxKind, lexer};

/// WhippleScript, as rowan knows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Whip {}

pub type SyntaxNode = rowan::SyntaxNode<Whip>;
pub type SyntaxToken = rowan::SyntaxToken<Whip>;

impl Language for Whip {
    type Kind = SyntaxKind;

    fn kind_from_raw(raw: rowan::SyntaxKind) -> SyntaxKind {
        SyntaxKind::from_repr(raw.0).unwrap_or(SyntaxKind::Invalid)
    }

    fn kind_to_raw(kind: SyntaxKind) -> rowan::SyntaxKind {
        rowan::SyntaxKind(kind as u16)
    }
}

/// The bytes from a node's first token to its last. The parser marks children before parents.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Node {
    pub(crate) kind: SyntaxKind,
    pub(crate) start: u32,
    pub(crate) end: u32,
}

pub(crate) fn build(text: &str, nodes: &[Node]) -> SyntaxNode {
    let mut parents_first: Vec<&Node> = nodes.iter().rev().collect();
    parents_first.sort_by_key(|node| (node.start, Reverse(node.end)));
    let mut unopened = parents_first.into_iter().peekable();
    let mut open_ends = Vec::new();
    let mut builder = GreenNodeBuilder::new();
    builder.start_node(Whip::kind_to_raw(SyntaxKind::File));
    for (kind, range) in lexer::lex(text) {
        while let Some(node) = unopened.next_if(|node| node.start as usize <= range.start) {
            builder.start_node(Whip::kind_to_raw(node.kind));
            open_ends.push(node.end as usize);
        }
        builder.token(Whip::kind_to_raw(kind), &text[range.clone()]);
        while open_ends.pop_if(|end| *end <= range.end).is_some() {
            builder.finish_node();
        }
    }
    builder.finish_node();
    SyntaxNode::new_root(builder.finish())
}
