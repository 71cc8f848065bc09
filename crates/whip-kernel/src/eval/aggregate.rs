use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use whip_ir::{Aggregate, Fold, Value};

use super::EvalError;

/// An aggregate over the rows so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Running {
    pub(super) count: u64,
    /// Ints are summed exactly, so that their order cannot overflow the sum.
    ints: i128,
    floats: Option<f64>,
    /// By row, up to the last float. Adding them again in order is the only exact way to take one out.
    addends: Vec<Option<f64>>,
    list: Vec<Value>,
    /// For `min` and `max`: how many rows have each value.
    ranked: BTreeMap<Ranked, u64>,
}

/// Only values that can be ordered among themselves share a map.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Ranked(pub Value);

impl Running {
    /// From what is already known of the rows: their sum, or the one value that decides the result.
    pub(crate) fn of(count: u64, ints: i128, extreme: Option<Value>) -> Self {
        let ranked = extreme.into_iter().map(|value| (Ranked(value), 1)).collect();
        Self { count, ints, ranked, ..Self::default() }
    }

    pub(super) fn add(&mut self, aggregate: Aggregate, value: &Value) -> Result<(), EvalError> {
        let refuse = || EvalError::operands(aggregate, &[value]);
        match (aggregate, value) {
            (Aggregate::List, _) => self.list.push(value.clone()),
            (Aggregate::Sum | Aggregate::Avg, Value::Int(int)) => self.ints += i128::from(*int),
            (Aggregate::Sum | Aggregate::Avg, _) => {
                let float = value.as_float().ok_or_else(refuse)?;
                *self.floats.get_or_insert(0.0) += float;
                self.addends.resize(self.count.saturating_sub(1) as usize, None);
                self.addends.push(Some(float));
            }
            (Aggregate::Min | Aggregate::Max, _) => {
                let peer = self.ranked.keys().next().map_or(value, |first| &first.0);
                value.order(value).and(value.order(peer)).ok_or_else(refuse)?;
                *self.ranked.entry(Ranked(value.clone())).or_default() += 1;
            }
        }
        Ok(())
    }

    /// Takes a row's value out again, if that gives exactly what a fresh fold would.
    pub(crate) fn retract(
        &mut self,
        aggregate: Aggregate,
        value: &Value,
        row: impl FnOnce() -> usize,
    ) -> bool {
        self.count -= 1;
        if let Some(row) =
            (!self.addends.is_empty()).then(row).filter(|row| *row < self.addends.len())
            && self.addends.remove(row).is_some()
        {
            self.floats = self.addends.iter().flatten().copied().reduce(|sum, float| sum + float);
            return true;
        }
        match (aggregate, value, self.ranked.entry(Ranked(value.clone()))) {
            (Aggregate::Sum | Aggregate::Avg, Value::Int(int), _) => self.ints -= i128::from(*int),
            (_, _, Entry::Occupied(rows)) if *rows.get() == 1 => {
                rows.remove();
            }
            (_, _, Entry::Occupied(mut rows)) => *rows.get_mut() -= 1,
            _ => return false,
        }
        true
    }

    pub(super) fn result(&self, fold: &Fold) -> Result<Value, EvalError> {
        let Fold::Aggregate(aggregate, _) = fold else { return Ok(self.count.into()) };
        let total = self.ints as f64 + self.floats.unwrap_or(0.0);
        let number: Value = match aggregate {
            Aggregate::List => return Ok(Value::array(&self.list)),
            Aggregate::Min => return Ok(self.ranked.keys().next().map(|least| &least.0).into()),
            Aggregate::Max => return Ok(self.ranked.keys().next_back().map(|most| &most.0).into()),
            Aggregate::Avg if self.count == 0 => return Ok(Value::Null),
            Aggregate::Avg => (total / self.count as f64).into(),
            Aggregate::Sum if self.floats.is_some() => total.into(),
            Aggregate::Sum => i64::try_from(self.ints).ok().into(),
        };
        if number.is_null() { Err(EvalError::out_of_range(aggregate)) } else { Ok(number) }
    }
}

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.order(&other.0).unwrap_or(Ordering::Equal)
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
