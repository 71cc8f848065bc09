//! A package's manifest.

mod construct;
mod validate;

use std::sync::Arc;

pub(crate) use construct::Construct;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
pub use validate::ManifestError;
use whip_ir::{Digest, IndexMap, Text};

use crate::Locked;

crate::schema_id!(ManifestSchema = "whipplescript.package_manifest.v0");

/// A valid manifest, and where it was found.
#[derive(Clone, Debug)]
pub struct Package {
    pub path: Text,
    pub text: Text,
    sha256: Digest,
    pub(crate) manifest: Arc<Manifest>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    schema: ManifestSchema,
    package_id: Text,
    name: Text,
    pub version: Text,
    #[serde(default)]
    pub libraries: Vec<Library>,
    #[serde(default)]
    capabilities: Vec<Capability>,
    #[serde(default)]
    providers: Vec<Provider>,
    #[serde(default)]
    profiles: Vec<Profile>,
    #[serde(default)]
    bindings: Vec<Binding>,
    #[serde(default)]
    workflow_tools: Vec<Tool>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Library {
    pub id: Text,
    pub version: Option<Text>,
    #[serde(default)]
    pub effect_contracts: Vec<Contract>,
    #[serde(default)]
    pub constructs: Vec<Construct>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    pub(crate) id: Text,
    #[serde(default)]
    effect_kind: ContractKind,
    #[serde(default)]
    source_forms: Vec<Text>,
    pub input_schema: Option<Shape>,
    pub output_schema: Option<Shape>,
    #[serde(default)]
    required_capabilities: Vec<Text>,
    #[serde(default)]
    provider_kinds: Vec<Text>,
    #[serde(default)]
    validation: Validation,
}

#[derive(Debug, Default, Serialize, Deserialize)]
enum ContractKind {
    #[default]
    #[serde(rename = "capability.call")]
    Call,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Validation {
    #[default]
    None,
    #[serde(alias = "runtime")]
    RuntimeBoundary,
}

/// The type of a call's input or output.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    String,
    Int,
    Float,
    Bool,
    Json,
    #[serde(untagged)]
    List(Box<[Shape; 1]>),
    #[serde(untagged)]
    Object(IndexMap<Text, Shape>),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Capability {
    id: Text,
    description: Option<Text>,
    schema: Option<Json>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Provider {
    id: Text,
    provider_kind: Text,
    capability: Text,
    config: Option<Json>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Profile {
    id: Text,
    name: Text,
    allowed_capabilities: Vec<Text>,
    description: Option<Text>,
    enforcement_mode: Option<Enforcement>,
    config: Option<Json>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Enforcement {
    Enforce,
    Warn,
    Off,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Binding {
    id: Text,
    capability: Text,
    provider: Text,
    program_id: Option<Text>,
    config: Option<Json>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Tool {
    name: Text,
    source: Text,
}

impl Manifest {
    fn contracts(&self) -> impl Iterator<Item = &Contract> {
        self.libraries.iter().flat_map(|library| &library.effect_contracts)
    }

    fn constructs(&self) -> impl Iterator<Item = &Construct> {
        self.libraries.iter().flat_map(|library| &library.constructs)
    }
}

impl Package {
    /// `sha256` covers the file's exact bytes, of which `text` is the decoding.
    pub fn parse(path: &str, text: &str, sha256: Digest) -> Result<Self, ManifestError> {
        let manifest: Manifest = serde_json::from_str(text)?;
        manifest.validate()?;
        Ok(Self { path: path.into(), text: text.into(), sha256, manifest: Arc::new(manifest) })
    }

    pub fn name(&self) -> &Text {
        &self.manifest.name
    }

    pub fn provides(&self, capability: &str) -> bool {
        self.manifest.capabilities.iter().any(|declared| declared.id == capability)
    }

    pub fn contract(&self, capability: &str) -> Option<&Contract> {
        self.manifest.contracts().find(|contract| contract.id == capability)
    }

    /// The statements that it adds to the language.
    pub fn forms(&self) -> impl Iterator<Item = whip_syntax::Form> {
        self.manifest.constructs().filter_map(Construct::form)
    }

    /// Its entry in a lock.
    pub fn locked(&self) -> Locked {
        let Manifest { package_id, name, version, .. } = &*self.manifest;
        Locked {
            package_id: package_id.clone(),
            name: name.clone(),
            version: version.clone(),
            source: crate::Source::Path { path: self.path.clone() },
            manifest_sha256: self.sha256.to_string(),
        }
    }
}
