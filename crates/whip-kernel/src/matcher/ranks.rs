//! Counts the facts whose value lies in a range, without visiting them.

use whip_ir::{Operator, Value};

use crate::FactId;
use crate::eval::Ranked;

#[derive(Debug, Default)]
pub(super) struct Ranks {
    sorted: indexset::BTreeSet<(Ranked, FactId)>,
    /// It has seen dynamic values that cannot be ordered among themselves.
    is_mixed: bool,
}

impl Ranks {
    pub(super) fn insert(&mut self, id: FactId, value: &Value) {
        self.is_mixed |= !self.can_place(value);
        if !self.is_mixed {
            self.sorted.insert((Ranked(value.clone()), id));
        }
    }

    pub(super) fn remove(&mut self, id: FactId, value: &Value) {
        self.sorted.remove(&(Ranked(value.clone()), id));
    }

    /// How many pass `value OPERATOR limit` for every limit. None if only a scan can tell.
    pub(super) fn count(&self, operators: &[Operator], limits: &[Value]) -> Option<usize> {
        let (mut start, mut end) = (0, self.sorted.len());
        for (operator, limit) in operators.iter().zip(limits) {
            if self.is_mixed || !self.can_place(limit) {
                return None;
            }
            let rank = |id| self.sorted.rank(&(Ranked(limit.clone()), FactId(id)));
            match operator {
                Operator::Less => end = end.min(rank(0)),
                Operator::LessOrEqual => end = end.min(rank(u64::MAX)),
                Operator::Greater => start = start.max(rank(u64::MAX)),
                _ => start = start.max(rank(0)),
            }
        }
        Some(end.saturating_sub(start))
    }

    fn can_place(&self, value: &Value) -> bool {
        value.order(self.sorted.first().map_or(value, |(first, _)| &first.0)).is_some()
    }
}
