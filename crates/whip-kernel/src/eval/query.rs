//! Queries and aggregates: from an index where the plan has one, and by a scan otherwise.

use whip_ir::{Expr, Fold, Query, QueryId, Value};

use super::{EvalError, Rows, Running, Scope};
use crate::FactId;
use crate::matcher::{Bucket, Probe, QueryPlan, Topic};

/// The most facts that are watched one by one, as the proof of a count.
const WITNESSES: u64 = 8;

/// The rows that an index offers to a query.
struct Offered<'a> {
    bucket: Option<&'a Bucket>,
    probe: Probe,
    plan: &'a QueryPlan,
    topic: Topic,
}

impl<'a> Scope<'a> {
    /// A count may stop once it has reached `enough`.
    pub(super) fn query(self, id: QueryId, enough: u64) -> Result<Value, EvalError> {
        let query = &self.version.workflow().queries[id.0];
        let enough = if matches!(query.fold, Fold::Count) { enough } else { u64::MAX };
        if let Some(offered) = self.look_up(id) {
            return self.fold_offered(query, offered, enough);
        }
        let (mut running, filter) = (Running::default(), query.filter.as_slice());
        match &query.over {
            whip_ir::Rows::Facts(name) => {
                self.read(|| Topic::Name(name.clone()));
                let ids = self.state.facts.named(name).map(|(id, _)| id);
                self.fold_facts(query, filter, ids, enough, &mut running)?;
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

    /// None if only a scan can tell which error comes first.
    fn look_up(self, id: QueryId) -> Option<Offered<'a>> {
        let (index, plan) = (self.index?, self.version.plan().queries[id.0].as_ref()?);
        let view = Some(index.view(plan.lookup.view)).filter(|view| view.faulty.is_empty())?;
        let probe = self.with_row(&Value::Null, |scope| Probe::new(scope, &plan.lookup)).ok()?;
        let topic = Topic::Bucket(plan.lookup.view, probe.key.clone());
        Some(Offered { bucket: view.buckets.get(&probe.key), probe, plan, topic })
    }

    fn fold_offered(
        self,
        query: &Query,
        offered: Offered<'_>,
        enough: u64,
    ) -> Result<Value, EvalError> {
        let Offered { bucket, probe, plan: QueryPlan { residue, counts_range, .. }, topic } =
            offered;
        let mut witnesses = Vec::new();
        let result = match bucket {
            None => Running::default().result(&query.fold),
            Some(bucket) if residue.is_empty() && matches!(query.fold, Fold::Count) => {
                Ok(bucket.ids.len().into())
            }
            Some(bucket)
                if *counts_range
                    && enough > WITNESSES
                    && let Some(count) = bucket.count_range(&probe) =>
            {
                Ok(count.into())
            }
            Some(bucket) => bucket.resume(|running, from| {
                witnesses = self.fold_facts(
                    query,
                    residue,
                    bucket.candidates(&probe, from),
                    enough,
                    running,
                )?;
                running.result(&query.fold)
            }),
        };
        // While the rows that were enough stay, nothing else can change the answer.
        if witnesses.len() as u64 == enough {
            witnesses.into_iter().for_each(|id| self.read(|| Topic::Fact(id)));
        } else {
            self.read(|| topic);
        }
        result
    }

    /// Returns the first few facts that passed.
    fn fold_facts(
        self,
        query: &Query,
        filter: &[Expr],
        ids: impl Iterator<Item = FactId>,
        enough: u64,
        running: &mut Running,
    ) -> Result<Vec<FactId>, EvalError> {
        let mut passed = Vec::new();
        for (id, fact) in ids.filter_map(|id| Some((id, self.state.facts.get(id)?))) {
            let before = running.count;
            self.fold_row(query, filter, &fact.value, 1, running)?;
            passed.extend((running.count > before && enough <= WITNESSES).then_some(id));
            if running.count >= enough {
                break;
            }
        }
        Ok(passed)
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
