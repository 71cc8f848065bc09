//! `with access to`.

use whip_ir::{Expr, Text, Value, object};
use whip_syntax::ast::{Grant, Name, Operation, ResourceKind};

use crate::Code;
use crate::declare::is_delegated;
use crate::lower::Lowering;
use crate::lower::expr::{NULL, constant};
use crate::names::Kind;

/// The resources whose operations the compiler knows. Others belong to the host, such as `web`.
const KNOWN: [(ResourceKind, &[&str]); 2] = [
    (ResourceKind::FileStore, &["read", "write", "import", "export"]),
    (ResourceKind::MemoryPool, &["recall", "learn", "curate"]),
];

fn operation(Operation { name, subject, globs }: &Operation) -> Value {
    let subject = subject.as_ref().map(|subject| &subject.value);
    let globs = (!globs.is_empty()).then(|| Value::array(globs.iter().map(|glob| &glob.value)));
    object! { "name": &name.value, "for": subject, "globs": globs }
}

impl Lowering<'_, '_> {
    /// The grants to a child workflow, or to one of `agents`.
    pub(super) fn grants(&mut self, grants: &[Grant], agents: &[Text]) -> Expr {
        let grants = self.cx.distinct("resource", grants, |grant| &grant.resource);
        let grants: Vec<Value> =
            grants.into_iter().map(|grant| self.grant(grant, agents)).collect();
        if grants.is_empty() { NULL } else { constant(Value::array(grants)) }
    }

    fn grant(&mut self, Grant { resource, operations }: &Grant, agents: &[Text]) -> Value {
        if operations.is_empty() || resource.value == "vcs" {
            self.cx
                .error(Code::Grant, resource.span, format!("this grants nothing on `{resource}`"))
                .help("list its operations in the braces, or remove the grant");
        }
        let is_declared =
            |(kind, _): &&(_, _)| self.cx.lookup(Kind::Resource(*kind), resource).is_some();
        if let Some(&(kind, known)) = KNOWN.iter().find(is_declared) {
            for Operation { name, .. } in operations.iter().filter(|op| !known.contains(&&*op.name))
            {
                self.cx.not_among(
                    Code::Grant,
                    name,
                    format!("a {kind} has no operation `{name}`"),
                    known,
                );
            }
            if kind == ResourceKind::MemoryPool {
                self.check_memory_reaches(resource, agents);
            }
        }
        let operations = self.cx.distinct("operation", operations, |operation| &operation.name);
        let operations = Value::array(operations.into_iter().map(operation));
        object! { "resource": self.cx.substituted(resource).value, "operations": operations }
    }

    fn check_memory_reaches(&mut self, pool: &Name, agents: &[Text]) {
        let is_out_of_reach =
            |name: &&Text| self.workflow.agents.get(*name).is_some_and(|a| is_delegated(a.kind));
        if let Some(agent) = agents.iter().find(is_out_of_reach) {
            let message =
                format!("`{agent}` is delegated, so it cannot use the memory pool `{pool}`");
            self.cx
                .warn(Code::IdleGrant, pool.span, message)
                .help("`recall` first, and put the result in the prompt");
        }
    }
}
