//! `call`, of a capability that a package provides.

use whip_ir::{EffectKind, Text, Type, text};
use whip_package::Shape;
use whip_syntax::ast::{self, Name};

use super::Lowered;
use crate::Code;
use crate::lower::Lowering;
use crate::lower::expr::{NULL, constant};

impl<'a> Lowering<'_, 'a> {
    pub(super) fn package_call(
        &mut self,
        capability: &Name,
        input: Option<&'a ast::Expr>,
    ) -> Option<Lowered> {
        let files = self.cx.files;
        let Some(package) = files.imports.packages().find(|it| it.provides(capability)) else {
            self.refuse_capability(capability);
            return None;
        };
        let Some(contract) = package.contract(capability) else {
            let message = format!(
                "the package `{}` has no effect contract for `{capability}`",
                package.name()
            );
            self.cx
                .error(Code::UnknownPackage, capability.span, message)
                .help("add one to its manifest");
            return None;
        };
        let [expected, output] =
            [("input", &contract.input_schema), ("output", &contract.output_schema)].map(
                |(side, shape)| {
                    shape
                        .as_ref()
                        .map_or(Type::Dynamic, |it| self.shaped(&text!("{capability}.{side}"), it))
                },
            );
        let value = input.map_or(NULL, |input| self.conformed(input, &expected));
        if input.is_none() && matches!(&contract.input_schema, Some(shape) if needs_input(shape)) {
            let message = format!("`{capability}` takes an input");
            self.cx.error(Code::EffectOperand, capability.span, message).help("add `for binding`");
        }
        Some(
            Lowered::new(EffectKind::Call, output)
                .to(constant(&capability.value))
                .with("value", value),
        )
    }

    fn shaped(&mut self, name: &Text, shape: &Shape) -> Type {
        match shape {
            Shape::String => Type::String,
            Shape::Int => Type::Int,
            Shape::Float => Type::Float,
            Shape::Bool => Type::Bool,
            Shape::Json => Type::Dynamic,
            Shape::List(element) => self.shaped(name, &element[0]).array(),
            Shape::Object(members) => {
                let field = |(key, it): (&String, _)| {
                    (key.into(), self.shaped(&text!("{name}.{key}"), it).into())
                };
                let fields = members.iter().map(field).collect();
                Type::Class(self.cx.generated_class(name.clone(), fields))
            }
        }
    }

    fn refuse_capability(&mut self, capability: &Name) {
        let imports = &self.cx.files.imports;
        let is_locked = |name: &Text| imports.locked.iter().any(|it| it.name() == name);
        let unlocked = imports.names.iter().any(|it| !it.starts_with("std.") && !is_locked(it));
        let (code, help) = match imports.locked.iter().find(|it| it.provides(capability)) {
            Some(package) => (Code::UnknownPackage, format!("add `use {}`", package.name())),
            None if capability.ends_with("messaging.send") => {
                (Code::UnknownPackage, "send a message with `send via channel { text .. }`".into())
            }
            None if unlocked => {
                (Code::UnlockedPackage, "lock its package with `whip package sync`".into())
            }
            None => (
                Code::UnknownPackage,
                "`call` takes `memory.query`, `memory.write` or `memory.curate`".into(),
            ),
        };
        let message = format!("no package provides the capability `{capability}`");
        self.cx.error(code, capability.span, message).help(help);
    }
}

fn needs_input(shape: &Shape) -> bool {
    match shape {
        Shape::Json => false,
        Shape::Object(members) => !members.is_empty(),
        _ => true,
    }
}
