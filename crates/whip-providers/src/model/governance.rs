//! What a policy demands of a provider at the moment that it is used.

use whip_ir::{Agent, AgentKind, Blockage, Category, Text, Workflow, text};
use whip_models::Authority;
use whip_policy::{CredentialRung, Custody, Policy};

use super::{Endpoint, blockage};

fn refuse(detail: Text) -> Result<(), Blockage> {
    Err(blockage(Category::Enforcement, detail))
}

/// The program was analysed with `owned` for an agent that names no provider.
pub(super) fn check_stand_in(
    policy: &Policy,
    agent: &Agent,
    kind: AgentKind,
) -> Result<(), Blockage> {
    let analysed = agent.kind.unwrap_or(AgentKind::Owned);
    if policy.label(&text!("{kind}")) == policy.label(&text!("{analysed}")) {
        return Ok(());
    }
    refuse(text!(
        "the policy labels `{kind}` and `{analysed}` differently: write `provider {kind}` on the agent, so that it is checked"
    ))
}

pub(super) fn check_grants(
    policy: &Policy,
    workflow: &Workflow,
    authority: &Authority,
) -> Result<(), Blockage> {
    let granted = authority.grants.iter();
    let mut resources = granted.map(|grant| policy.granted_resource(workflow, &grant.resource));
    resources.find(|resource| !policy.governs(resource)).map_or(Ok(()), |resource| {
        refuse(text!(
            "the turn is granted `{resource}`, which the policy does not govern: ask for `grant resource {resource} -> <address> <label>`"
        ))
    })
}

/// Nothing attests to a provider's custody, and every key is held by this process.
pub(super) fn check_floors(
    policy: &Policy,
    provider: &str,
    endpoint: Option<&Endpoint>,
) -> Result<(), Blockage> {
    let backend = endpoint.map(|endpoint| endpoint.model.backend.name());
    for name in [provider].into_iter().chain(backend) {
        let floor = policy.custody_floor(name);
        if floor > Custody::Unknown {
            return refuse(text!(
                "the policy requires custody `{floor}` of `provider:{name}`, whose custody is unknown"
            ));
        }
    }
    endpoint.and_then(|endpoint| endpoint.key.as_ref()).map_or(Ok(()), |_| check_key(policy))
}

pub(super) fn check_key(policy: &Policy) -> Result<(), Blockage> {
    match policy.envelope().credential_min_rung {
        Some(floor) if floor > CredentialRung::Process => refuse(text!(
            "the policy requires credentials at the rung `{floor}`, and this model's key is at `process`"
        )),
        _ => Ok(()),
    }
}
