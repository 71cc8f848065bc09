//! A package's manifest.

mod construct;
mod register;
mod validate;

use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use construct::{Construct, Field};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
pub use validate::ManifestError;
use whip_ir::{Digest, IndexMap, Text, Value};

use crate::Locked;

crate::schema_id!(ManifestSchema = "whipplescript.package_manifest.v0");

/// A valid manifest, and where it was found.
#[derive(Clone, Debug)]
pub struct Package {
    pub path: String,
    pub text: Text,
    /// What the paths of its tools start from. With none, it offers no tools.
    pub folder: Option<PathBuf>,
    sha256: Digest,
    pub(crate) manifest: Arc<Manifest>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    schema: ManifestSchema,
    package_id: String,
    name: String,
    pub(crate) version: String,
    #[serde(default)]
    pub(crate) libraries: Vec<Library>,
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

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Library {
    pub id: String,
    pub version: Option<String>,
    #[serde(default)]
    pub effect_contracts: Vec<Contract>,
    #[serde(default)]
    pub constructs: Vec<Construct>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Contract {
    pub(crate) id: String,
    #[serde(default)]
    effect_kind: ContractKind,
    #[serde(default)]
    pub(crate) source_forms: Vec<String>,
    pub input_schema: Option<Shape>,
    pub output_schema: Option<Shape>,
    #[serde(default)]
    pub(crate) required_capabilities: Vec<String>,
    #[serde(default)]
    pub(crate) provider_kinds: Vec<String>,
    #[serde(default)]
    pub(crate) validation: Validation,
}

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
enum ContractKind {
    #[default]
    #[serde(rename = "capability.call")]
    Call,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(extend("enum" = ["none", "runtime_boundary", "runtime"]))]
pub(crate) enum Validation {
    #[default]
    None,
    #[serde(alias = "runtime")]
    RuntimeBoundary,
}

/// The type of a call's input or output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    Object(IndexMap<String, Shape>),
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Capability {
    id: String,
    description: Option<String>,
    schema: Option<Json>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Provider {
    id: String,
    provider_kind: String,
    capability: String,
    #[schemars(with = "Option<Json>")]
    config: Option<Value>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Profile {
    id: String,
    name: String,
    allowed_capabilities: Vec<String>,
    description: Option<String>,
    enforcement_mode: Option<Enforcement>,
    config: Option<Json>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Enforcement {
    Enforce,
    Warn,
    Off,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Binding {
    id: String,
    capability: String,
    provider: String,
    program_id: Option<String>,
    #[schemars(with = "Option<Json>")]
    config: Option<Value>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Tool {
    name: String,
    source: String,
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
        let manifest = Arc::new(manifest);
        Ok(Self { path: path.into(), text: text.into(), folder: None, sha256, manifest })
    }

    pub fn name(&self) -> &str {
        &self.manifest.name
    }

    pub fn provides(&self, capability: &str) -> bool {
        self.manifest.capabilities.iter().any(|declared| declared.id == capability)
    }

    pub fn contract(&self, capability: &str) -> Option<&Contract> {
        self.manifest.contracts().find(|contract| contract.id == capability)
    }

    #[must_use]
    pub fn without_tools(self) -> Self {
        Self { folder: None, ..self }
    }

    /// The path of the tool's source, from the manifest's folder.
    pub fn tool(&self, name: &str) -> Option<&str> {
        Some(&self.manifest.workflow_tools.iter().find(|tool| tool.name == name)?.source)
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
