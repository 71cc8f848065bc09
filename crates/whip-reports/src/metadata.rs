use serde_json::{Map, Value as Json, json};
use whip_ir::{Annotation, Program};

use crate::record::Span;

/// The tags and descriptions of a program's declarations.
pub fn source_metadata(program: &Program) -> Json {
    let (mut tags, mut descriptions, mut targets) = (Vec::new(), Vec::new(), Map::new());
    for Annotation { target_kind, target, tags: own, description } in &program.annotations {
        let placed = |member: &str, (text, span): &(whip_ir::Text, whip_ir::Span)| json!({ member: text, "target_kind": target_kind, "target": target, "source_span": Span::new(program, *span) });
        tags.extend(own.iter().map(|tag| placed("name", tag)));
        descriptions.extend(description.iter().map(|description| placed("value", description)));
        let names: Vec<_> = own.iter().map(|(name, _)| name).collect();
        let mut entry = json!({ "target_kind": target_kind, "target": target, "tags": names });
        description.iter().for_each(|(text, _)| entry["description"] = json!(text));
        targets.insert(format!("{target_kind}:{target}"), entry);
    }
    json!({ "tags": tags, "descriptions": descriptions, "targets": targets })
}
