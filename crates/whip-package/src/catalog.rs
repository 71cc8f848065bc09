//! What the platform lets a package declare. A manifest is read into these same types.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use strum::{EnumIter, EnumMessage, IntoEnumIterator};

macro_rules! vocabularies {
    ($($name:ident as $case:literal { $($words:tt)* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, EnumIter, EnumMessage)]
        #[serde(rename_all = $case)]
        pub(crate) enum $name { $($words)* }
    )*};
}

vocabularies! {
    Family as "snake_case" {
        /// A named block at the top of a workflow.
        DeclarationBlock,
        /// A statement that requests an effect.
        EffectOperation,
        /// The input and output of a capability.
        EffectContract,
        /// Something outside that admits signals.
        SourceDeclaration,
        /// A check on the final state.
        Assertion,
        /// A match of facts, and what follows from it.
        Rule,
        /// A query of facts or effects.
        ProjectionRead,
    }
    Lowering as "snake_case" {
        MetadataOnly, CapabilityCall, Metadata, CoreEffect, TypedEffectCall, ResourceEffect,
        SignalEmit, SignalSource, ClockSource, ScheduleEmitter, RuleTemplate, ProjectionView,
        AssertionCheck,
    }
    Scope as "snake_case" { TopLevel, WorkflowBody, RuleBody, Expression }
    FieldKind as "snake_case" {
        Identifier, String, Number, Boolean, Duration, TypeRef, ProviderRef, CapabilityRef,
        EventRef, EffectRef, Expression, Predicate, List, Record, Enum,
    }
    InterfaceKind as "PascalCase" { Capability, EffectHandle, Resource, Projection, Event, Value }
    Phase as "snake_case" { Compile, Runtime, #[serde(rename = "compile/runtime")] Both }
    Cardinality as "kebab-case" { ExactlyOne, OptionalOne, Many, NamedMany }
}

#[rustfmt::skip]
const OWNERS: [(&str, &[&str]); 8] = [
    ("std.coord", &["lease", "counter", "ledger", "acquire", "consume", "append", "renew"]),
    ("std.files", &["file", "read", "write", "import", "export"]),
    ("std.ingress", &["signal", "source", "emit"]),
    ("std.memory", &["memory", "recall", "learn", "curate"]),
    ("std.messaging", &["channel", "send"]),
    ("std.script", &["exec"]),
    ("std.time", &["timer"]),
    ("std.tracker", &["tracker", "queue", "claim", "release", "finish"]),
];

impl Lowering {
    pub(crate) fn family(self) -> Family {
        match self {
            Self::MetadataOnly => Family::DeclarationBlock,
            Self::Metadata => Family::EffectContract,
            Self::SignalSource | Self::ClockSource => Family::SourceDeclaration,
            Self::RuleTemplate => Family::Rule,
            Self::ProjectionView => Family::ProjectionRead,
            Self::AssertionCheck => Family::Assertion,
            _ => Family::EffectOperation,
        }
    }

    pub(crate) fn is_authorable(self) -> bool {
        matches!(self, Self::MetadataOnly | Self::CapabilityCall)
    }

    pub(crate) fn required_scope(self) -> Option<Scope> {
        (self.family() == Family::EffectOperation).then_some(Scope::RuleBody)
    }
}

pub fn catalog() -> Json {
    fn all<T: IntoEnumIterator>() -> Vec<T> {
        T::iter().collect()
    }
    let family = |id: Family| json!({ "id": id, "description": id.get_documentation() });
    let lowering = |id: Lowering| {
        json!({
            "id": id, "compatible_families": [id.family()],
            "package_authorable": id.is_authorable(), "required_scope": id.required_scope(),
        })
    };
    let privileges = OWNERS.iter().flat_map(|(library, keywords)| {
        keywords.iter().map(move |keyword| json!({ "keyword": keyword, "library_id": library }))
    });
    json!({
        "schema": "whipplescript.platform_construct_catalog.v0",
        "families": Json::from_iter(Family::iter().map(family)),
        "lowerings": Json::from_iter(Lowering::iter().map(lowering)),
        "scopes": all::<Scope>(), "field_kinds": all::<FieldKind>(),
        "interface_kinds": all::<InterfaceKind>(), "interface_phases": all::<Phase>(),
        "interface_cardinalities": all::<Cardinality>(),
        "reserved_keywords": whip_syntax::keywords(),
        "reserved_keyword_privileges": Json::from_iter(privileges),
    })
}
