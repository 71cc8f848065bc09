//! The part of JSON Schema in which every string is a code.

mod check;
mod json;
mod pattern;
mod validate;

use std::collections::BTreeMap;
use std::sync::LazyLock;

pub use check::Checked;
pub use json::parse;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use crate::{Code, Error, Fault};

/// How the name of a schema's file ends, after its kind.
pub const SUFFIX: &str = ".schema.json";

macro_rules! shipped {
    ($($kind:literal),*) => {
        [$(($kind, include_str!(concat!("../schemas/", $kind, ".schema.json")))),*]
    };
}

static BUILT_IN: LazyLock<Schemas> = LazyLock::new(|| {
    let all = shipped!(
        "applied",
        "coverage",
        "disposition",
        "effect",
        "finding",
        "result",
        "run-name",
        "task"
    );
    Schemas(
        all.into_iter().filter_map(|(kind, text)| Some((kind.into(), parse(text).ok()?))).collect(),
    )
});

/// Schemas by kind. References resolve here and nowhere else.
#[derive(Clone, Debug, Default)]
pub struct Schemas(BTreeMap<String, Json>);

/// What a reference can name: a whole schema, or one of its definitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Target<'a> {
    kind: &'a str,
    definition: Option<&'a str>,
}

impl Schemas {
    pub fn built_in() -> &'static Self {
        &BUILT_IN
    }

    pub fn insert(&mut self, kind: &str, schema: Json) {
        self.0.insert(kind.into(), schema);
    }

    pub fn get(&self, kind: &str) -> Option<&Json> {
        self.0.get(kind)
    }

    /// A document of a built-in kind, or its faults under `code`.
    pub(crate) fn decode<T: DeserializeOwned>(
        kind: &str,
        document: &Json,
        code: Code,
    ) -> Result<T, Vec<Fault>> {
        let faults = BUILT_IN.validate(kind, document, code);
        if !faults.is_empty() {
            return Err(faults);
        }
        T::deserialize(document).map_err(|error| vec![Fault::new(code, "", error)])
    }

    /// Refuses, under `code`, a document that breaks a built-in kind.
    pub(crate) fn require(kind: &str, document: &Json, code: Code) -> Result<(), Error> {
        Error::unless_empty(BUILT_IN.validate(kind, document, code))
    }

    /// Why the part of a built-in kind at `pointer` does not admit a word, if it does not.
    pub(crate) fn refusal(kind: &str, pointer: &str, word: &str) -> Option<String> {
        let node = BUILT_IN.get(kind)?.pointer(pointer)?;
        Some(BUILT_IN.validate_by(kind, node, &word.into(), Code::Setup).pop()?.message)
    }

    /// A node of the schema `kind`, with each reference replaced. It must have no cycle.
    pub(crate) fn inlined(&self, kind: &str, node: &Json) -> Json {
        let reference = node.get("$ref").and_then(Json::as_str);
        match (reference.and_then(|it| self.resolve(kind, it)), node) {
            (Some((target, node)), _) => self.inlined(target.kind, node),
            (None, Json::Object(members)) => {
                let kept = members.iter().filter(|(key, _)| !key.starts_with('$'));
                kept.map(|(key, member)| (key.clone(), self.inlined(kind, member))).collect()
            }
            (None, _) => node.clone(),
        }
    }

    /// `from` is the kind of the schema that holds the reference.
    fn resolve<'a>(&'a self, from: &'a str, reference: &'a str) -> Option<(Target<'a>, &'a Json)> {
        let (file, definition) = match reference.split_once("#/$defs/") {
            Some((_, name)) if name.contains('/') => return None,
            Some((file, name)) => (file, Some(name)),
            None => (reference, None),
        };
        let is_local = file.is_empty() && definition.is_some();
        let kind = if is_local { from } else { file.strip_suffix(SUFFIX)? };
        let root = self.0.get(kind)?;
        let node = definition.map_or(Some(root), |name| root.get("$defs")?.get(name))?;
        Some((Target { kind, definition }, node))
    }
}

/// The names in a node's `type`, or none if it admits every type.
fn types(node: &Json) -> Option<&[Json]> {
    node.get("type")
        .map(|named| named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice))
}

/// The JSON Pointer to a member.
fn child(path: &str, name: &str) -> String {
    format!("{path}/{}", name.replace('~', "~0").replace('/', "~1"))
}
