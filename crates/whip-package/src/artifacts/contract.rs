//! All that a program was checked against: the platform, the lock, and the contracts in use.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ContractRegistry, Diagnostic, PLATFORM};
use crate::{Catalog, Imports, Lock, Locked, Package};

crate::schema_id!(ContractSchema = "whipplescript.package_contract.v0");

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PackageContract {
    /// Covers all the other fields.
    pub(super) package_contract_digest: String,
    #[serde(flatten)]
    pub terms: Terms,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    schema: ContractSchema,
    pub(super) package_lock_digest: String,
    platform_version: String,
    pub manifests: Vec<PinnedManifest>,
    pub platform_construct_catalog: Catalog,
    pub contract_registry: ContractRegistry,
    diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PinnedManifest {
    path: String,
    package_id: String,
    name: String,
    version: String,
    manifest_sha256: String,
}

impl PackageContract {
    /// The contract of these packages themselves, as if a program imported them all.
    pub fn of_packages(packages: Vec<Package>) -> Self {
        let names = packages.iter().map(|package| package.name().into()).collect();
        let imports = Imports { names, locked: packages };
        Self::new(&imports.locked, ContractRegistry::of(None, &imports))
    }

    pub(super) fn new(locked: &[Package], contract_registry: ContractRegistry) -> Self {
        let lock = Lock::unchecked(locked);
        let pinned = |Locked { package_id, name, version, source, manifest_sha256 }| {
            let path = source.path().into();
            PinnedManifest { path, package_id, name, version, manifest_sha256 }
        };
        let terms = Terms {
            schema: ContractSchema::Current,
            package_lock_digest: lock.digest(),
            platform_version: PLATFORM.into(),
            manifests: lock.packages.into_iter().map(pinned).collect(),
            platform_construct_catalog: Catalog::current(),
            contract_registry,
            diagnostics: Vec::new(),
        };
        Self { package_contract_digest: crate::digest(&terms), terms }
    }
}
