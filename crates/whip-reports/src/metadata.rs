use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use whip_ir::{Annotation, Program};

use crate::record::Span;

/// The tags and descriptions of a program's declarations.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct SourceMetadata {
    tags: Vec<Tag>,
    descriptions: Vec<Description>,
    /// By `<target_kind>:<target>`.
    pub targets: BTreeMap<String, Annotated>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
struct Declaration {
    /// Its keyword, or `assertion`.
    target_kind: String,
    target: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
struct Tag {
    name: String,
    #[serde(flatten)]
    on: Declaration,
    source_span: Span,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
struct Description {
    value: String,
    #[serde(flatten)]
    on: Declaration,
    source_span: Span,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Annotated {
    #[serde(flatten)]
    on: Declaration,
    tags: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
}

pub fn source_metadata(program: &Program) -> SourceMetadata {
    let mut metadata = SourceMetadata::default();
    for Annotation { target_kind, target, tags, description } in &program.annotations {
        let on = || Declaration { target_kind: target_kind.to_string(), target: target.into() };
        metadata.tags.extend(tags.iter().map(|(name, span)| Tag {
            name: name.into(),
            on: on(),
            source_span: Span::new(program, *span),
        }));
        metadata.descriptions.extend(description.iter().map(|(value, span)| Description {
            value: value.into(),
            on: on(),
            source_span: Span::new(program, *span),
        }));
        let annotated = Annotated {
            on: on(),
            tags: tags.iter().map(|(name, _)| name.into()).collect(),
            description: description.as_ref().map(|(value, _)| value.into()),
        };
        metadata.targets.insert(format!("{target_kind}:{target}"), annotated);
    }
    metadata
}
