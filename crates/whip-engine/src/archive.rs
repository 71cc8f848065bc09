//! Reads instances and programs back from the journal.

use std::sync::Arc;

use foldhash::HashMap;
use whip_ir::{Bundle, Digest, InstanceId, Program, text};
use whip_kernel::{FoldError, State, Version};
use whip_store::{InstanceRow, Journal, StoreError};

use crate::{EngineError, codec};

pub struct Archive {
    pub journal: Journal,
    programs: HashMap<Digest, Arc<Program>>,
    versions: HashMap<(Digest, usize), Arc<Version>>,
}

impl Archive {
    pub fn new(journal: Journal) -> Self {
        Self { journal, programs: HashMap::default(), versions: HashMap::default() }
    }

    /// The instance that an id, a unique prefix of one, or `last` names.
    pub fn resolve(&mut self, name: &str) -> Result<InstanceId, EngineError> {
        let found = match name {
            "" => Vec::new(),
            "last" => self.journal.newest_root()?.into_iter().collect(),
            prefix => self.journal.instances_starting(prefix)?,
        };
        match found[..] {
            [] => Err(EngineError::UnknownInstance(name.into())),
            [only] => Ok(only),
            _ => Err(EngineError::AmbiguousInstance(name.into())),
        }
    }

    pub fn row(&mut self, id: InstanceId) -> Result<InstanceRow, EngineError> {
        self.journal.instance(id)?.ok_or_else(|| EngineError::unknown(id))
    }

    /// The program that an instance runs now.
    pub fn active_program(&mut self, id: InstanceId) -> Result<Arc<Program>, EngineError> {
        let version = self.row(id)?.version;
        self.program(version)
    }

    /// An instance's live state.
    pub fn state(&mut self, id: InstanceId) -> Result<State, EngineError> {
        self.load(id)?.into_state()
    }

    pub fn program(&mut self, id: Digest) -> Result<Arc<Program>, EngineError> {
        if let Some(program) = self.programs.get(&id) {
            return Ok(program.clone());
        }
        let missing = || StoreError::Damaged(text!("the program {id:.16} is missing"));
        let bundle: Bundle = codec::decode(&self.journal.bundle(id)?.ok_or_else(missing)?)?;
        let program =
            whip_compiler::load(&bundle).map_err(|e| EngineError::Program(text!("{e}")))?;
        Ok(self.programs.entry(id).or_insert(Arc::new(program)).clone())
    }

    /// One workflow of a program that may not be stored yet.
    pub(crate) fn version(&mut self, program: &Arc<Program>, workflow: usize) -> Arc<Version> {
        let known = self.programs.iter().find(|(_, known)| Arc::ptr_eq(known, program));
        let id = known.map_or_else(|| Version::id_of(program), |(id, _)| *id);
        self.programs.insert(id, program.clone());
        let version = self.versions.entry((id, workflow));
        version.or_insert_with(|| Version::new(id, program.clone(), workflow)).clone()
    }

    pub(crate) fn named(
        &mut self,
        instance: InstanceId,
        id: Digest,
        workflow: &str,
    ) -> Result<Arc<Version>, EngineError> {
        let program = self.program(id)?;
        let index = program.workflows.get_index_of(workflow);
        let index = index.ok_or(EngineError::Fold(instance, FoldError::Unknown("a workflow")))?;
        Ok(self.version(&program, index))
    }
}
