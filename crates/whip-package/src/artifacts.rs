//! Four descriptions of a checked program, tied together by digests.

mod graph;
mod lowered;
mod registry;

use graph::Graph;
use lowered::Lowered;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use whip_ir::Program;

use crate::{Imports, Lock, Package, catalog, digest};

const PLATFORM: &str = env!("CARGO_PKG_VERSION");
const CONTRACT_DIGEST: &str = "package_contract_digest";

/// Deterministic for a given source, lock and compiler.
#[derive(Debug, Serialize, Deserialize)]
pub struct Artifacts {
    contract_registry: Json,
    package_contract: Json,
    construct_graph: Graph,
    lowered_ir_report: Lowered,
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
        let contract_registry = registry::registry(Some(program), imports);
        let package_contract = contract(&imports.locked, &contract_registry);
        let construct_graph = Graph::of(program, &package_contract);
        construct_graph.validate()?;
        let lowered_ir_report = Lowered::of(&construct_graph, ir_hash);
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
        let mut covered = contract.clone();
        let claimed = covered.as_object_mut().and_then(|it| it.remove(CONTRACT_DIGEST));
        if claimed != Some(digest(&covered).into()) {
            return Err(Breach::Digest(CONTRACT_DIGEST));
        }
        let lock = graph.package_lock_digest.as_str();
        let citations = [
            ("contract_registry", contract["contract_registry"] == self.contract_registry),
            (CONTRACT_DIGEST, contract[CONTRACT_DIGEST] == graph.package_contract_digest),
            (
                "package_lock_digest",
                contract["package_lock_digest"] == lock && lowered.package_lock_digest == lock,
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

/// The contract of these packages themselves, as if a program imported them all.
pub fn package_contract(packages: Vec<Package>) -> Json {
    let names = packages.iter().map(|package| package.name().clone()).collect();
    let imports = Imports { names, locked: packages };
    contract(&imports.locked, &registry::registry(None, &imports))
}

fn contract(locked: &[Package], registry: &Json) -> Json {
    let lock = Lock::unchecked(locked);
    let manifests = lock.packages.iter().map(|it| {
        json!({
            "path": it.source.path(), "package_id": it.package_id, "name": it.name,
            "version": it.version, "manifest_sha256": it.manifest_sha256,
        })
    });
    let mut contract = json!({
        "schema": "whipplescript.package_contract.v0", "package_lock_digest": lock.digest(),
        "platform_version": PLATFORM, "manifests": Json::from_iter(manifests),
        "platform_construct_catalog": catalog(), "contract_registry": registry, "diagnostics": [],
    });
    contract[CONTRACT_DIGEST] = digest(&contract).into();
    contract
}
