//! Under a policy, nothing starts or advances until its program has passed the analysis.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use whip_ir::{Digest, InstanceId, Text, text};
use whip_kernel::{State, Version};
use whip_policy::Policy;

use super::{Engine, Origin};
use crate::EngineError;

pub(super) struct Gate {
    policy: Arc<Policy>,
    /// For each program that was analysed: why it is denied, if it is.
    denials: HashMap<Digest, Option<Text>>,
}

impl Engine {
    /// From now on, a program that this policy denies can be inspected, revised and cancelled,
    /// but neither started nor advanced.
    pub fn govern(&mut self, policy: Arc<Policy>) {
        self.gate = Some(Gate { policy, denials: HashMap::default() });
    }

    pub(super) fn permit(&mut self, version: &Version) -> Result<(), EngineError> {
        let Some(Gate { policy, denials }) = &mut self.gate else { return Ok(()) };
        let denial = denials.entry(version.id).or_insert_with(|| {
            whip_compiler::govern(&version.program, policy).verdict.err().map(|it| text!("{it}"))
        });
        denial.clone().map_or(Ok(()), |denial| Err(EngineError::Denied(denial)))
    }

    /// A firing ends under the program that admitted it, so those count beside the active ones.
    pub(super) fn permit_tree(&mut self, root: InstanceId) -> Result<(), EngineError> {
        let Some(tree) = self.gate.as_ref().and(self.trees.get(&root)) else { return Ok(()) };
        let in_use = |state: &State| {
            let pinned = state.firings.values().map(|firing| firing.epoch);
            let epochs: BTreeSet<_> = pinned.chain([state.epoch()]).collect();
            epochs.into_iter().map(|epoch| state.versions[epoch].clone()).collect::<Vec<_>>()
        };
        let states = tree.members.iter().filter_map(|id| self.state(*id));
        let versions: Vec<_> = states.filter(|it| !it.status.is_final()).flat_map(in_use).collect();
        versions.iter().try_for_each(|version| self.permit(version))
    }

    /// The analysis takes what is `internal` to come from the program itself.
    pub(super) fn permit_signal(
        &mut self,
        origin: &Origin,
        target: InstanceId,
        name: &Text,
    ) -> Result<(), EngineError> {
        let Some(policy) = self.gate.as_ref().map(|gate| gate.policy.clone()) else {
            return Ok(());
        };
        let is_internal = policy.label(&text!("signal:{name}")).internal;
        let Origin::Effect(run, _) = origin else {
            return if is_internal { Err(EngineError::Internal(name.clone())) } else { Ok(()) };
        };
        let (workflow, program) = match self.state(target).map(State::version) {
            Some(version) => (version.workflow().name.clone(), version.program.clone()),
            None => (self.archive.row(target)?.workflow, self.archive.active_program(target)?),
        };
        let source = program.bundle.source_hash();
        let sender = self.state(run.instance).map(State::version);
        if sender.is_some_and(|sender| sender.program.bundle.source_hash() == source) {
            Ok(())
        } else if is_internal {
            Err(EngineError::Internal(name.clone()))
        } else if policy.label(&text!("invoke:{workflow}")).internal {
            Err(EngineError::Internal(workflow))
        } else {
            Ok(())
        }
    }
}
