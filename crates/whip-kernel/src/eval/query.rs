//! Queries and aggregates: from an index where the plan has one, and by a scan otherwise.

use std::cmp::Ordering;

use whip_ir::{Aggregate, Expr, Fold, Query, QueryId, Value};

use super::{EvalError, Rows, Scope, function};
use crate::matcher::{Bucket, Topic};

impl<'a> Scope<'a> {
    pub(super) fn query(self, id: QueryId) -> Result<Value, EvalError> {
        let query = &self.version.workflow().queries[id.0];
        if let Some((bucket, residue)) = self.probe(id) {
            return self.fold_bucket(query, bucket, residue);
        }
        let mut running = Running::default();
        let filter = query.filter.as_slice();
        match &query.over {
            whip_ir::Rows::Facts(name) => {
                self.read(|| Topic::Name(name.clone()));
                for (_, fact) in self.state.facts.named(name) {
                    self.fold_row(query, filter, &fact.value, 1, &mut running)?;
                }
            }
            whip_ir::Rows::Effects(kind) => {
                self.read(|| Topic::Effects);
                for (key, count) in &self.state.tally {
                    if *count > 0 && kind.is_none_or(|kind| kind.name() == key.kind.name()) {
                        self.fold_row(query, filter, &key.row(), *count, &mut running)?;
                    }
                }
            }
        }
        running.result(&query.fold)
    }

    /// The rows under the query's key and the conjuncts left to test, unless only a scan can
    /// tell which error comes first.
    fn probe(self, id: QueryId) -> Option<(Option<&'a Bucket>, &'a [Expr])> {
        let view = |plan: &crate::matcher::QueryPlan| Some(self.index?.view(plan.view));
        let plan = self.version.plan().queries[id.0].as_ref()?;
        let view = view(plan).filter(|view| view.faulty.is_empty())?;
        let key = self.with_row(&Value::Null, |scope| scope.key(&plan.probe)).ok()?;
        let bucket = view.buckets.get(&key);
        self.read(|| Topic::Bucket(plan.view, key));
        Some((bucket, &plan.residue))
    }

    fn fold_bucket(
        self,
        query: &Query,
        bucket: Option<&Bucket>,
        residue: &[Expr],
    ) -> Result<Value, EvalError> {
        let Some(bucket) = bucket else { return Running::default().result(&query.fold) };
        if residue.is_empty() && matches!(query.fold, Fold::Count) {
            return Ok(bucket.ids.len().into());
        }
        bucket.resume(|running, ids| {
            for fact in ids.filter_map(|id| self.state.facts.get(*id)) {
                self.fold_row(query, residue, &fact.value, 1, running)?;
            }
            running.result(&query.fold)
        })
    }

    fn fold_row(
        self,
        query: &Query,
        filter: &[Expr],
        row: &Value,
        copies: u64,
        running: &mut Running,
    ) -> Result<(), EvalError> {
        self.with_row(row, |scope| {
            if scope.any_is(false, filter)? {
                return Ok(());
            }
            running.count += copies;
            let Fold::Aggregate(aggregate, expr) = &query.fold else { return Ok(()) };
            let value = scope.value(expr)?;
            (0..copies).try_for_each(|_| running.add(*aggregate, &value))
        })
    }

    pub(crate) fn with_row<T>(self, row: &Value, work: impl FnOnce(Scope<'_>) -> T) -> T {
        work(Scope { rows: Some(&Rows { row, outer: self.rows }), ..self })
    }

    /// The values of some expressions as one value, to look a bucket up by.
    pub(crate) fn key(self, exprs: &'a [Expr]) -> Result<Value, EvalError> {
        match exprs {
            [] => Ok(Value::Null),
            [only] => self.value(only),
            several => self.values(several).map(Value::array),
        }
    }
}

/// An aggregate over the rows so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Running {
    count: u64,
    /// Ints are summed exactly, so that their order cannot overflow the sum.
    ints: i128,
    floats: Option<f64>,
    /// The list, or the extreme.
    values: Vec<Value>,
}

impl Running {
    fn add(&mut self, aggregate: Aggregate, value: &Value) -> Result<(), EvalError> {
        let refuse = || EvalError::operands(aggregate, &[value]);
        match (aggregate, value, self.values.first_mut()) {
            (Aggregate::Sum | Aggregate::Avg, Value::Int(int), _) => self.ints += i128::from(*int),
            (Aggregate::Sum | Aggregate::Avg, _, _) => {
                *self.floats.get_or_insert(0.0) += value.as_float().ok_or_else(refuse)?;
            }
            (Aggregate::Min | Aggregate::Max, _, Some(best)) => {
                let to =
                    if aggregate == Aggregate::Min { Ordering::Less } else { Ordering::Greater };
                *best = function::extreme(to, best, value).ok_or_else(refuse)?;
            }
            _ => self.values.push(value.clone()),
        }
        Ok(())
    }

    /// Takes a row's value out again, if that gives exactly what a fresh fold would.
    pub(crate) fn retract(&mut self, aggregate: Aggregate, value: &Value) -> bool {
        self.count -= 1;
        match (aggregate, value) {
            (Aggregate::Sum | Aggregate::Avg, Value::Int(int)) => self.ints -= i128::from(*int),
            (Aggregate::Min | Aggregate::Max, _) if self.values.first() != Some(value) => {}
            _ => return false,
        }
        true
    }

    fn result(&self, fold: &Fold) -> Result<Value, EvalError> {
        let Fold::Aggregate(aggregate, _) = fold else { return Ok(self.count.into()) };
        let total = self.ints as f64 + self.floats.unwrap_or(0.0);
        let number: Value = match aggregate {
            Aggregate::List => return Ok(Value::array(&self.values)),
            Aggregate::Min | Aggregate::Max => return Ok(self.values.first().into()),
            Aggregate::Avg if self.count == 0 => return Ok(Value::Null),
            Aggregate::Avg => (total / self.count as f64).into(),
            Aggregate::Sum if self.floats.is_some() => total.into(),
            Aggregate::Sum => i64::try_from(self.ints).ok().into(),
        };
        if number.is_null() { Err(EvalError::out_of_range(aggregate)) } else { Ok(number) }
    }
}
