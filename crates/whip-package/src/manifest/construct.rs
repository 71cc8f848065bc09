//! A statement or block that a package names.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use whip_syntax::{Form, FormSlot};

use crate::catalog::{Cardinality, Family, FieldKind, InterfaceKind, Lowering, Phase, Scope};

const CONNECTIVES: [&str; 5] = ["from", "for", "into", "to", "via"];

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Construct {
    pub id: String,
    pub construct_family: Family,
    pub keyword: String,
    scope: Option<Scope>,
    #[serde(default)]
    pub fields: Vec<Field>,
    grammar: Option<Grammar>,
    #[serde(default)]
    requires: Vec<Interface>,
    #[serde(default)]
    provides: Vec<Interface>,
    lowering_target: Option<Lowering>,
    pub target_capability: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Field {
    name: String,
    kind: FieldKind,
    #[serde(default)]
    required: bool,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Interface {
    kind: InterfaceKind,
    name: Option<String>,
    r#type: Option<String>,
    phase: Option<Phase>,
    cardinality: Option<Cardinality>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Grammar {
    shape: Family,
    keyword: String,
    slots: Vec<Slot>,
    payload: Option<Payload>,
    binding: Naming,
    target_capability: String,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Slot {
    name: String,
    kind: FieldKind,
    connective: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Payload {
    fields: Vec<Field>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Naming {
    Required,
    Optional,
    None,
}

impl Construct {
    pub(crate) fn lowering(&self) -> Lowering {
        self.lowering_target.unwrap_or(Lowering::MetadataOnly)
    }

    pub(crate) fn scope(&self) -> Scope {
        self.scope.or(self.lowering().required_scope()).unwrap_or(Scope::TopLevel)
    }

    pub(super) fn capabilities(&self) -> impl Iterator<Item = &String> {
        let required = self.requires.iter().filter(|it| it.kind == InterfaceKind::Capability);
        required.filter_map(|it| it.name.as_ref()).chain(&self.target_capability)
    }

    /// The first rule of the catalog that it breaks.
    pub(super) fn broken_rule(&self) -> Option<&'static str> {
        let lowering = self.lowering();
        let is_call = lowering == Lowering::CapabilityCall;
        let has = |all: &[Interface], kind| all.iter().any(|it| it.kind == kind);
        let is_word = self.keyword.starts_with(|c: char| c.is_ascii_alphabetic())
            && self.keyword.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let rules = [
            (is_word, "its keyword must be one word"),
            (!whip_syntax::keywords().contains(self.keyword.as_str()), "its keyword is reserved"),
            (
                lowering.is_authorable(),
                "a package lowers only to `metadata_only` or `capability_call`",
            ),
            (
                lowering.family() == self.construct_family,
                "its family does not fit its `lowering_target`",
            ),
            (!is_call || self.scope() == Scope::RuleBody, "a call's scope is `rule_body`"),
            (
                is_call == self.target_capability.is_some(),
                "a call, and only a call, has a `target_capability`",
            ),
            (
                !is_call || has(&self.requires, InterfaceKind::Capability),
                "a call requires a `Capability`",
            ),
            (
                !is_call || has(&self.provides, InterfaceKind::EffectHandle),
                "a call provides an `EffectHandle`",
            ),
        ];
        first_broken(rules).or_else(|| self.grammar.as_ref()?.broken_rule(self))
    }

    pub(super) fn form(&self) -> Option<Form> {
        let Grammar { keyword, slots, payload, binding, target_capability, .. } =
            self.grammar.as_ref()?;
        let slot = |Slot { name, kind, connective }: &Slot| FormSlot {
            name: name.into(),
            connective: connective.as_ref().map(Into::into),
            is_identifier: *kind == FieldKind::Identifier,
        };
        Some(Form {
            keyword: keyword.into(),
            capability: target_capability.into(),
            slots: slots.iter().map(slot).collect(),
            has_payload: payload.is_some(),
            is_named: (*binding != Naming::Optional).then_some(*binding == Naming::Required),
        })
    }
}

impl Grammar {
    fn broken_rule(&self, owner: &Construct) -> Option<&'static str> {
        let mut kinds = self.slots.iter().map(|slot| slot.kind);
        let mut connectives = self.slots.iter().filter_map(|slot| slot.connective.as_deref());
        let fields = self.payload.iter().flat_map(|it| &it.fields).map(|field| &field.name);
        let names = self.slots.iter().map(|slot| &slot.name).chain(fields);
        first_broken([
            (self.shape == Family::EffectOperation, "a grammar's shape is `effect_operation`"),
            (self.keyword == owner.keyword, "its grammar has another keyword"),
            (
                owner.target_capability.as_ref() == Some(&self.target_capability),
                "its grammar has another `target_capability`",
            ),
            (
                kinds.all(|it| matches!(it, FieldKind::Identifier | FieldKind::Expression)),
                "a slot is an `identifier` or an `expression`",
            ),
            (
                connectives.all(|it| CONNECTIVES.contains(&it)),
                "a connective is `from`, `for`, `into`, `to` or `via`",
            ),
            (crate::repeated(names).is_none(), "two of its slots or fields share a name"),
        ])
    }
}

fn first_broken<const N: usize>(rules: [(bool, &'static str); N]) -> Option<&'static str> {
    rules.into_iter().find(|(holds, _)| !holds).map(|(_, rule)| rule)
}
