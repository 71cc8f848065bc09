//! Four descriptions of a checked program, tied together by digests.

mod contract;
mod graph;
mod lowered;
mod registry;

pub use contract::{PackageContract, PinnedManifest};
pub use graph::ConstructGraph;
pub use lowered::LoweredIrReport;
pub use registry::ContractRegistry;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use whip_ir::Program;

use crate::{Imports, digest};

const PLATFORM: &str = env!("CARGO_PKG_VERSION");
const CONTRACT_DIGEST: &str = "package_contract_digest";

/// Deterministic for a given source, lock and compiler.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Artifacts {
    contract_registry: ContractRegistry,
    package_contract: PackageContract,
    pub construct_graph: ConstructGraph,
    pub lowered_ir_report: LoweredIrReport,
}

/// A remark on an artifact. A fault refuses the program instead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "ArtifactDiagnostic")]
struct Diagnostic {
    code: String,
    message: String,
}

/// Byte offsets into a source file.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
struct SourceSpan {
    start: u32,
    end: u32,
    path: String,
}

/// Something that a sound set of artifacts never shows.
#[derive(Debug, thiserror::Error)]
pub enum Breach {
    #[error("`{0}` does not match what it covers")]
    Digest(&'static str),
    #[error("the artifacts disagree on `{0}`")]
    Citation(&'static str),
    #[error("the construct graph breaks `{0}`")]
    Graph(&'static str),
    #[error("the node `{0}` is not lowered exactly once")]
    Lowering(String),
    #[error("the core object `{0}` does not have exactly one owner")]
    Owner(String),
    #[error("the core object `{0}` needs a capability that its node lacks")]
    Capability(String),
}

impl Artifacts {
    pub fn of(program: &Program, ir_hash: &str, imports: &Imports) -> Result<Self, Breach> {
        let contract_registry = ContractRegistry::of(Some(program), imports);
        let package_contract = PackageContract::new(&imports.locked, contract_registry.clone());
        let construct_graph = ConstructGraph::of(program, &package_contract);
        construct_graph.validate()?;
        let lowered_ir_report = LoweredIrReport::of(&construct_graph, ir_hash);
        Ok(Self { contract_registry, package_contract, construct_graph, lowered_ir_report })
    }

    /// Checks all that can be checked without the source.
    pub fn verify(&self, source_hash: &str, ir_hash: &str) -> Result<(), Breach> {
        let Self {
            package_contract: contract,
            construct_graph: graph,
            lowered_ir_report: lowered,
            ..
        } = self;
        if contract.package_contract_digest != digest(&contract.terms) {
            return Err(Breach::Digest(CONTRACT_DIGEST));
        }
        let lock = graph.package_lock_digest.as_str();
        let citations = [
            ("contract_registry", contract.terms.contract_registry == self.contract_registry),
            (CONTRACT_DIGEST, contract.package_contract_digest == graph.package_contract_digest),
            (
                "package_lock_digest",
                contract.terms.package_lock_digest == lock && lowered.package_lock_digest == lock,
            ),
            (
                "source_digest",
                graph.source_digest == source_hash && lowered.source_digest == source_hash,
            ),
            ("graph_id", graph.graph_id == lowered.graph_id),
            ("accepted_program_digest", lowered.accepted_program_digest == ir_hash),
        ];
        if let Some((name, _)) = citations.into_iter().find(|(_, agree)| !agree) {
            return Err(Breach::Citation(name));
        }
        graph.validate().and_then(|()| lowered.validate(graph))
    }
}
