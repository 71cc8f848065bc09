use schemars::JsonSchema;
use serde::Serialize;

use crate::record::Artifact;

/// The artifacts of a turn, in its evidence.
#[derive(Serialize, JsonSchema)]
#[serde(tag = "schema_version", rename = "whipplescript.artifact_manifest.v1")]
#[schemars(extend("x-id-member" = "schema_version"))]
pub struct ArtifactManifest<'a> {
    entry_count: usize,
    entries: Vec<ManifestEntry<'a>>,
}

#[derive(Serialize, JsonSchema)]
struct ManifestEntry<'a> {
    artifact_id: &'a str,
    kind: &'a str,
    uri: Uri<'a>,
    content_hash: Option<ContentHash<'a>>,
    mime_type: &'a str,
    size_bytes: Option<u64>,
    source_provider_event: Option<&'a str>,
    redaction_status: &'static str,
    retention_policy: &'static str,
    required: bool,
}

#[derive(Serialize, JsonSchema)]
struct Uri<'a> {
    r#type: &'static str,
    value: &'a str,
}

#[derive(Serialize, JsonSchema)]
struct ContentHash<'a> {
    algorithm: &'static str,
    value: &'a str,
}

impl<'a> ArtifactManifest<'a> {
    pub(crate) fn of(artifacts: &'a [Artifact]) -> Self {
        let hash = |value| ContentHash { algorithm: "sha256", value };
        let entry = |artifact: &'a Artifact| ManifestEntry {
            artifact_id: &artifact.artifact_id,
            kind: &artifact.kind,
            uri: Uri { r#type: "ref", value: &artifact.path },
            content_hash: artifact.content_hash.as_deref().map(hash),
            mime_type: &artifact.mime_type,
            size_bytes: None,
            source_provider_event: None,
            redaction_status: "unredacted_metadata_only",
            retention_policy: "provider_default",
            required: false,
        };
        Self { entry_count: artifacts.len(), entries: artifacts.iter().map(entry).collect() }
    }
}
