//! What the platform lets a package declare. A manifest is read into these same types.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumIter, EnumMessage, IntoEnumIterator};

crate::schema_id!(CatalogSchema = "whipplescript.platform_construct_catalog.v0");

macro_rules! vocabularies {
    ($($name:ident as $case:literal { $($words:tt)* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, EnumIter, EnumMessage)]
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

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Catalog {
    schema: CatalogSchema,
    families: Vec<FamilyEntry>,
    lowerings: Vec<LoweringEntry>,
    scopes: Vec<Scope>,
    field_kinds: Vec<FieldKind>,
    interface_kinds: Vec<InterfaceKind>,
    interface_phases: Vec<Phase>,
    interface_cardinalities: Vec<Cardinality>,
    reserved_keywords: Vec<String>,
    reserved_keyword_privileges: Vec<Privilege>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct FamilyEntry {
    id: Family,
    description: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct LoweringEntry {
    id: Lowering,
    compatible_families: Vec<Family>,
    package_authorable: bool,
    required_scope: Option<Scope>,
}

/// The standard library that owns a reserved word.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct Privilege {
    keyword: String,
    library_id: String,
}

impl Catalog {
    pub fn current() -> Self {
        let family = |id: Family| FamilyEntry {
            id,
            description: id.get_documentation().unwrap_or_default().into(),
        };
        let lowering = |id: Lowering| LoweringEntry {
            id,
            compatible_families: vec![id.family()],
            package_authorable: id.is_authorable(),
            required_scope: id.required_scope(),
        };
        let privileges = OWNERS.iter().flat_map(|&(library, keywords)| {
            keywords
                .iter()
                .map(move |&it| Privilege { keyword: it.into(), library_id: library.into() })
        });
        Self {
            schema: CatalogSchema::Current,
            families: Family::iter().map(family).collect(),
            lowerings: Lowering::iter().map(lowering).collect(),
            scopes: Scope::iter().collect(),
            field_kinds: FieldKind::iter().collect(),
            interface_kinds: InterfaceKind::iter().collect(),
            interface_phases: Phase::iter().collect(),
            interface_cardinalities: Cardinality::iter().collect(),
            reserved_keywords: whip_syntax::keywords().iter().map(ToString::to_string).collect(),
            reserved_keyword_privileges: privileges.collect(),
        }
    }
}
