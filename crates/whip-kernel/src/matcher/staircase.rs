//! Whether any one of some facts passes two inequalities at once, in a binary search.

use std::cmp::Ordering;

use whip_ir::{Operator, Value};

/// The pairs of sides that no other pair beats on both, the one nearest to passing the first
/// inequality first. So each comes nearer to passing the second than all before it.
#[derive(Debug)]
pub(super) struct Staircase(Vec<[Value; 2]>);

impl Staircase {
    /// None if the sides cannot be sorted.
    pub(super) fn new(mut pairs: Vec<[&Value; 2]>, [first, second]: [Operator; 2]) -> Option<Self> {
        let peers = *pairs.first()?;
        let is_ordered =
            |(side, peer): (&&Value, &Value)| side.order(side).and(side.order(peer)).is_some();
        if !pairs.iter().flat_map(|pair| pair.iter().zip(peers)).all(is_ordered) {
            return None;
        }
        pairs.sort_unstable_by(|a, b| nearness(first, a[0], b[0]));
        pairs.dedup_by(|later, kept| nearness(second, later[1], kept[1]).is_ge());
        Some(Self(pairs.into_iter().map(|pair| pair.map(Value::clone)).collect()))
    }

    pub(super) fn may_pass(&self, operators: [Operator; 2], limits: &[Value]) -> bool {
        let passes =
            |pair: &[Value; 2], side: usize| may_pass(&pair[side], operators[side], &limits[side]);
        let passing_first = &self.0[..self.0.partition_point(|pair| passes(pair, 0))];
        passing_first.last().is_some_and(|pair| passes(pair, 1))
    }
}

/// Values that cannot be ordered may pass, so that the guard reports its error.
pub(super) fn may_pass(side: &Value, operator: Operator, limit: &Value) -> bool {
    side.order(limit).and_then(|order| operator.accepts(order)).unwrap_or(true)
}

/// Less if `a` passes wherever `b` does.
fn nearness(operator: Operator, a: &Value, b: &Value) -> Ordering {
    let order = a.order(b).unwrap_or(Ordering::Equal);
    if operator.accepts(Ordering::Less) == Some(true) { order } else { order.reverse() }
}
