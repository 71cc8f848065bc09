//! What a program has from the packages that it imports.

use std::sync::Arc;

use super::Program;
use crate::{Digest, IndexMap, IndexSet, Text, Value, text};

#[derive(Debug, Default)]
pub struct Imported {
    pub bindings: Vec<CapabilityBinding>,
    /// The capabilities whose output may hold nothing that its schema does not list.
    pub validated: IndexSet<Text>,
    pub profiles: IndexMap<Text, PackageProfile>,
    /// The tools that some agent lists.
    pub tools: IndexMap<Text, ImportedTool>,
}

/// Says which kind of provider serves a capability.
#[derive(Debug)]
pub struct CapabilityBinding {
    pub capability: Text,
    pub provider: Text,
    /// With none, it holds for every program.
    pub program_id: Option<Text>,
    /// The provider's `config`, overlaid with the binding's.
    pub config: Value,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PackageProfile {
    pub allowed: Vec<Text>,
    pub enforcement: Enforcement,
}

/// What becomes of a turn that requires more than its profile allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Enforcement {
    Enforce,
    Warn,
    Off,
}

#[derive(Debug)]
pub struct ImportedTool {
    /// Its name in a policy.
    pub resource: Text,
    /// The tool is its root.
    pub program: Arc<Program>,
}

/// Names a workflow across its versions.
pub fn program_id(workflow: &str) -> Text {
    text!("prg_{:.24}", Digest::of(workflow))
}

impl Imported {
    /// The binding for this workflow alone, else the one for every program.
    pub fn binding(&self, capability: &str, workflow: Option<&str>) -> Option<&CapabilityBinding> {
        let find = |program: Option<Text>| {
            self.bindings.iter().find(|it| it.capability == capability && it.program_id == program)
        };
        find(workflow.map(program_id)).or_else(|| find(None))
    }
}
