//! Why a rule is not firing.

use serde::Serialize;
use whip_ir::{Condition, Expr, Rule, Text, Value, text};
use whip_kernel::{FactId, State, Tuple};

/// How many combinations of facts are tried before the nearest so far is taken.
const TUPLES_TRIED: usize = 20_000;

#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub rule: Text,
    /// `ready`, `no_facts`, `guard` or `fired`.
    pub status: &'static str,
    pub message: Text,
    /// The facts of the match that came nearest.
    pub bindings: Value,
    pub open_firings: usize,
}

/// None if the active version has no such rule.
pub fn explain(state: &State, name: &str) -> Option<Explanation> {
    let (index, name, rule) = state.version().workflow().rules.get_full(name)?;
    let is_open = |firing: &&whip_kernel::Firing| {
        firing.epoch == state.epoch() && firing.rule == index && !firing.is_finished(state)
    };
    let open_firings = state.firings.values().filter(is_open).count();
    let explanation = |status, message, slots: &[Value]| {
        let bindings = Value::object(rule.slots.iter().zip(slots.iter().cloned()));
        Some(Explanation { rule: name.clone(), status, message, bindings, open_firings })
    };
    let extents: Vec<Vec<_>> = rule
        .clauses
        .iter()
        .map(|class| state.facts.named(class).map(|(id, _)| id).collect())
        .collect();
    if let Some((class, _)) =
        rule.clauses.iter().zip(&extents).find(|(_, extent)| extent.is_empty())
    {
        return explanation("no_facts", text!("`when {class}` has no live fact to match"), &[]);
    }
    let unfired = tuples(&extents).filter(|tuple| !state.has_fired(name, &state.identity(tuple)));
    let tried = unfired.take(TUPLES_TRIED).map(|tuple| try_guard(state, rule, &tuple));
    match tried.min_by_key(|(passed, _)| std::cmp::Reverse(*passed)) {
        None => explanation("fired", "it has fired on every match that there is".into(), &[]),
        Some((passed, slots)) => match rule.guard.get(passed) {
            Some(condition) => explanation("guard", why_not(state, condition, &slots), &slots),
            None => explanation(
                "ready",
                "it matches, and fires at the next step of a running instance".into(),
                &slots,
            ),
        },
    }
}

/// In the order of a scan.
fn tuples(extents: &[Vec<FactId>]) -> impl Iterator<Item = Tuple> {
    let total = extents.iter().fold(1_usize, |total, extent| total.saturating_mul(extent.len()));
    (0..total).map(move |mut number| {
        let mut digit = |extent: &Vec<FactId>| {
            let id = extent[number % extent.len()];
            number /= extent.len();
            id
        };
        let mut tuple: Tuple = extents.iter().rev().map(&mut digit).collect();
        tuple.reverse();
        tuple
    })
}

/// How many conjuncts hold before the first that does not, and the facts.
fn try_guard(state: &State, rule: &Rule, tuple: &Tuple) -> (usize, Vec<Value>) {
    let slots: Vec<_> =
        tuple.iter().map(|id| state.facts.get(*id).map(|fact| &fact.value).into()).collect();
    let holds =
        |condition: &&Condition| state.evaluate(&condition.expr, &slots) == Ok(Value::Bool(true));
    (rule.guard.iter().take_while(holds).count(), slots)
}

fn why_not(state: &State, condition: &Condition, slots: &[Value]) -> Text {
    let shown = |expr| state.evaluate(expr, slots).map(|value| value.excerpt()).unwrap_or_default();
    let because = match (state.evaluate(&condition.expr, slots), &condition.expr) {
        (Err(error), _) => return text!("`{}` fails to evaluate: {error}", condition.text),
        (_, Expr::Binary(operator, left, right)) => {
            text!(": {} {operator} {}", shown(left), shown(right))
        }
        (_, Expr::Available(agent)) => text!(": {} is at its capacity", shown(agent)),
        _ => Text::new(),
    };
    text!("`{}` is false{because}", condition.text)
}
