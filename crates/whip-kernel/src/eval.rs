//! Expressions.

mod aggregate;
mod function;
mod operator;
mod query;

use std::borrow::Cow;
use std::cell::RefCell;

pub(crate) use aggregate::{Ranked, Running};
use whip_ir::limits::VALUE_BYTES;
use whip_ir::{Expr, Extra, Mismatch, Query, Text, TooBig, Value, text};

use crate::matcher::{Index, Topic};
use crate::{Firing, FiringId, State, Version};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum EvalError {
    #[error("division by zero")]
    ZeroDivisor,
    #[error("the result of `{0}` is out of range")]
    OutOfRange(Text),
    #[error("`{operation}` does not apply to {operands}")]
    Operands { operation: Text, operands: Text },
    #[error("a condition must be true or false, but is {0}")]
    NotBool(Text),
    #[error(transparent)]
    Mismatch(#[from] Mismatch),
    #[error(transparent)]
    TooBig(#[from] TooBig),
}

impl EvalError {
    /// Only dynamic values can get here: the compiler has checked all others.
    fn operands(operation: impl std::fmt::Display, operands: &[&Value]) -> Self {
        let operands: Vec<_> = operands.iter().map(|value| value.excerpt().to_string()).collect();
        Self::Operands { operation: text!("{operation}"), operands: operands.join(" and ").into() }
    }

    fn out_of_range(operation: impl std::fmt::Display) -> Self {
        Self::OutOfRange(text!("{operation}"))
    }
}

/// Everything that an expression can read.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub state: &'a State,
    pub version: &'a Version,
    /// Without it, queries scan.
    pub index: Option<&'a Index>,
    pub slots: &'a [Value],
    pub firing: Option<(FiringId, &'a Firing)>,
    pub rows: Option<&'a Rows<'a>>,
    /// Collects the parts of the state that the result depends on.
    pub reads: Option<&'a RefCell<Vec<Topic>>>,
}

pub(crate) struct Rows<'a> {
    pub row: &'a Value,
    pub outer: Option<&'a Rows<'a>>,
}

impl<'a> Scope<'a> {
    /// The active version, with nothing bound.
    pub(crate) fn new(state: &'a State, index: Option<&'a Index>) -> Self {
        let version = state.version();
        Self { state, version, index, slots: &[], firing: None, rows: None, reads: None }
    }

    pub(crate) fn within(self, id: FiringId, firing: &'a Firing) -> Self {
        // The index serves the active version only.
        let index = self.index.filter(|_| firing.epoch == self.state.epoch());
        let version = &self.state.versions[firing.epoch];
        Self { version, index, slots: &firing.slots, firing: Some((id, firing)), ..self }
    }

    pub(crate) fn value(self, expr: &'a Expr) -> Result<Value, EvalError> {
        self.eval(expr).map(Cow::into_owned)
    }

    pub(crate) fn test(self, expr: &'a Expr) -> Result<bool, EvalError> {
        let value = self.eval(expr)?;
        value.as_bool().ok_or_else(|| EvalError::NotBool(value.excerpt()))
    }

    /// Borrows where it can, because most expressions are paths.
    fn eval(self, expr: &'a Expr) -> Result<Cow<'a, Value>, EvalError> {
        let found = match expr {
            Expr::Constant(value) => Some(value),
            Expr::Slot(slot) => self.slots.get(slot.0),
            Expr::Row(depth) => {
                std::iter::successors(self.rows, |rows| rows.outer).nth(*depth).map(|rows| rows.row)
            }
            Expr::Field(object, name) => match self.eval(object)? {
                Cow::Borrowed(object) => Some(object.get(name)),
                Cow::Owned(object) => return Ok(Cow::Owned(object.get(name).clone())),
            },
            Expr::If(test, then, otherwise) => {
                return self.eval(if self.test(test)? { then } else { otherwise });
            }
            _ => return self.compute(expr).map(Cow::Owned),
        };
        Ok(Cow::Borrowed(found.unwrap_or(&Value::Null)))
    }

    fn compute(self, expr: &'a Expr) -> Result<Value, EvalError> {
        let effect = |handle| self.firing.and_then(|(_, firing)| firing.effect(self.state, handle));
        match expr {
            Expr::Constant(_) | Expr::Slot(_) | Expr::Row(_) | Expr::Field(..) | Expr::If(..) => {
                self.value(expr)
            }
            Expr::Index(whole, part) => {
                Ok(operator::index(&*self.eval(whole)?, &*self.eval(part)?))
            }
            Expr::Array(items) => self.values(items).map(Value::array),
            Expr::Object(members) => self.object(members),
            Expr::Template(parts) => self.template(parts),
            Expr::Not(operand) => Ok((!self.test(operand)?).into()),
            Expr::Negate(operand) => operator::negate(&*self.eval(operand)?),
            Expr::All(operands) => self.any_is(false, operands).map(|found| (!found).into()),
            Expr::Any(operands) => self.any_is(true, operands).map(Value::from),
            // To compare a count with `n`, it is enough to find one row more than that.
            Expr::Binary(operator, count, n)
                if let (Expr::Query(id), Expr::Constant(n @ Value::Int(few @ 0..)), Some(_)) =
                    (&**count, &**n, operator.mirrored()) =>
            {
                operator::apply(*operator, &self.query(*id, few.unsigned_abs() + 1)?, n)
            }
            Expr::Binary(operator, left, right) => {
                operator::apply(*operator, &*self.eval(left)?, &*self.eval(right)?)
            }
            Expr::Call(function, arguments) => function::call(*function, &self.values(arguments)?),
            Expr::Query(id) => self.query(*id, u64::MAX),
            Expr::Available(agent) => Ok(self.is_available(&*self.eval(agent)?).into()),
            Expr::Conform(operand, ty) => {
                Ok(self.version.schema().conform(&*self.eval(operand)?, ty, Extra::Drop)?)
            }
            Expr::Matched(clause) => {
                let fact = self.firing.and_then(|(_, firing)| firing.facts.get(*clause));
                Ok(fact.map(|id| id.0).into())
            }
            Expr::Firing => Ok(self.firing.map(|(id, _)| id.0).into()),
            Expr::EffectId(handle) => Ok(effect(*handle).map(|e| self.state.id.effect(e.0)).into()),
            Expr::EffectInput(handle) => {
                Ok(effect(*handle).map(|(_, effect)| &effect.input).into())
            }
        }
    }

    fn values(self, exprs: &'a [Expr]) -> Result<Vec<Value>, EvalError> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    fn object(self, members: &'a [(Text, Expr)]) -> Result<Value, EvalError> {
        let member = |(name, expr): &'a (Text, Expr)| Ok((name.clone(), self.value(expr)?));
        members.iter().map(member).collect::<Result<_, _>>().map(Value::Object)
    }

    fn any_is(self, wanted: bool, operands: &'a [Expr]) -> Result<bool, EvalError> {
        for operand in operands {
            if self.test(operand)? == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn template(self, parts: &'a [Expr]) -> Result<Value, EvalError> {
        let mut text = Text::new();
        for part in parts {
            let part = self.eval(part)?;
            part.check_limits()?;
            let part = part.to_text();
            within_limit(text.len() + part.len())?;
            text.push_str(&part);
        }
        Ok(text.into())
    }

    fn is_available(self, agent: &Value) -> bool {
        let Some(name) = agent.as_text() else { return false };
        self.read(|| Topic::Agent(name.clone()));
        let unsettled = self.state.unsettled_turns.get(name).copied().unwrap_or(0);
        self.version
            .workflow()
            .agents
            .get(name)
            .is_some_and(|agent| unsettled < agent.turns_at_once())
    }

    fn read(self, topic: impl FnOnce() -> Topic) {
        if let Some(reads) = self.reads {
            reads.borrow_mut().push(topic());
        }
    }
}

impl State {
    /// Evaluates an expression of the active version by scanning, with a rule's clauses bound.
    pub fn evaluate(&self, expr: &Expr, slots: &[Value]) -> Result<Value, EvalError> {
        Scope { slots, ..Scope::new(self, None) }.value(expr)
    }

    /// Whether a row passes the filter of a query that uses no binding.
    pub fn passes(&self, query: &Query, row: &Value) -> bool {
        self.test(query, row) == Ok(true)
    }

    pub fn test(&self, query: &Query, row: &Value) -> Result<bool, EvalError> {
        let test = |filter| Scope::new(self, None).with_row(row, |scope| scope.test(filter));
        query.filter.iter().map(test).find(|passed| *passed != Ok(true)).unwrap_or(Ok(true))
    }
}

/// Refuses a result before it is built.
fn within_limit(size: usize) -> Result<(), TooBig> {
    if size <= VALUE_BYTES { Ok(()) } else { Err(TooBig::Size) }
}
