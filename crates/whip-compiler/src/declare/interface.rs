//! What a workflow shows to those that start it.

use foldhash::HashMap;
use whip_ir::{IndexMap, Text, Type, text};
use whip_syntax::ast::{Action, Contract, ContractKind, ItemKind, Rule, Shape, StatementKind};

use crate::Code;
use crate::checker::Checker;
use crate::expand::{Declaration, Home};
use crate::names::Kind;
use crate::types::is_number;

#[derive(Default)]
pub(crate) struct Interface {
    pub(crate) inputs: IndexMap<Text, Type>,
    pub(crate) outputs: IndexMap<Text, Type>,
    pub(crate) failures: IndexMap<Text, Type>,
    /// Dynamic unless each emission names the same class.
    pub(crate) milestones: IndexMap<Text, Type>,
}

impl<'a> Checker<'a> {
    pub(super) fn declare_interface(&mut self, workflow: usize, members: &[Declaration<'a>]) {
        let mut interface = Interface::default();
        let mut contracts: Vec<&Contract> = self.units[workflow].syntax.signature.iter().collect();
        for &Declaration { item, home } in members {
            self.home = home;
            match &item.kind {
                ItemKind::Contract(contract) => contracts.push(contract),
                ItemKind::Rule(Rule { body, .. })
                | ItemKind::Flow(Rule { body, .. })
                | ItemKind::Action(Action { body, .. }) => body.walk(&mut |statement| {
                    if let StatementKind::Milestone { name, class, .. } = &*statement.kind {
                        let ty = class.as_ref().and_then(|class| self.lookup_type(class));
                        let known = interface.milestones.get(&name.value);
                        let ty = ty.filter(|ty| known.is_none_or(|known| known == ty));
                        interface
                            .milestones
                            .insert(name.value.clone(), ty.unwrap_or(Type::Dynamic));
                    }
                }),
                _ => {}
            }
        }
        self.home = Home { workflow: Some(workflow), instance: None };
        let mut seen = HashMap::default();
        for contract @ Contract { kind, name, .. } in contracts {
            if let Some(first) = seen.insert((kind, &name.value), name.span) {
                self.duplicate(kind, name, first);
                continue;
            }
            let of_this_kind = match kind {
                ContractKind::Input => &mut interface.inputs,
                ContractKind::Output => &mut interface.outputs,
                ContractKind::Failure => &mut interface.failures,
            };
            of_this_kind.insert(name.value.clone(), self.contract_type(contract));
        }
        self.units[workflow].interface = interface;
    }

    fn contract_type(&mut self, Contract { kind, name, shape }: &Contract) -> Type {
        let Shape::Type(syntax) = shape else {
            let found = self.lookup_exact(Kind::Type, &text!("{kind}.{name}"));
            let declared = found.and_then(|found| self.types.declared.get(&found.index));
            return declared.cloned().unwrap_or(Type::Dynamic);
        };
        let ty = self.ty(syntax);
        let is_reason = matches!(ty, Type::Class(_) | Type::Bool)
            || is_number(&ty)
            || self.is_assignable(&ty, &Type::String);
        if *kind == ContractKind::Failure && !is_reason {
            let message = format!("a workflow cannot fail with {}", self.show(&ty));
            self.error(Code::FailureType, syntax.span, message)
                .help(format!("use a class, a string or a number: `failure {name} {{ .. }}`"));
        }
        ty
    }
}
