//! Spells out signatures, grouped `when`s and bare trackers, a token at a time so that every
//! comment stays where it is.

use rowan::NodeOrToken;

use crate::{SyntaxKind as K, SyntaxNode, SyntaxToken};

pub(super) fn spell_out(tree: &SyntaxNode) -> String {
    let mut text = String::new();
    for token in tree.descendants_with_tokens().filter_map(NodeOrToken::into_token) {
        let spelling = token.parent().filter(|_| !token.kind().is_trivia()).and_then(|parent| {
            of_signature(&token, &parent)
                .or_else(|| of_group(&token, &parent))
                .or_else(|| of_tracker(&token, &parent))
        });
        text.push_str(spelling.as_deref().unwrap_or(token.text()));
    }
    text
}

/// The node that a token belongs to, looking through a list.
fn owner(parent: &SyntaxNode) -> Option<SyntaxNode> {
    if parent.kind() == K::List { parent.parent() } else { Some(parent.clone()) }
}

fn of_signature(token: &SyntaxToken, parent: &SyntaxNode) -> Option<String> {
    let owner = owner(parent)?;
    if owner.kind() == K::Workflow && token.kind() == K::OpenBrace {
        return (parent.prev_sibling()?.kind() == K::Signature).then(|| " ".into());
    }
    (owner.kind() == K::Signature).then(|| match token.text() {
        "(" if owner.next_sibling().is_some() => " { ".into(),
        "->" => " output result ".into(),
        "!" => " failure error ".into(),
        name if token.kind() == K::Word => format!(" input {name}"),
        _ => " ".into(),
    })
}

fn of_group(token: &SyntaxToken, parent: &SyntaxNode) -> Option<String> {
    let owner = owner(parent)?;
    if owner.kind() == K::When {
        return (owner.first_child()?.kind() == K::List).then(|| " ".into());
    }
    let trigger = parent.ancestors().find(|node| node.kind() == K::Trigger)?;
    let opens_clause = trigger.parent()?.kind() == K::List && trigger.first_token()? == *token;
    opens_clause.then(|| format!("when {}", token.text()))
}

fn of_tracker(token: &SyntaxToken, parent: &SyntaxNode) -> Option<String> {
    let resource = owner(parent).filter(|owner| owner.kind() == K::Resource)?;
    if resource.first_token()?.text() != "tracker" || resource.last_token()? != *token {
        return None;
    }
    match token.kind() {
        K::Word => Some(format!("{} {{ provider builtin }}", token.text())),
        _ => parent.first_child().is_none().then(|| " provider builtin }".into()),
    }
}
