//! The contents of the views.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::collections::btree_set::Range;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};
use whip_ir::Value;

use super::plan::{Plan, Shape, ViewId};
use crate::eval::{EvalError, Running, Scope};
use crate::{FactId, State};

#[derive(Debug)]
pub(crate) struct Index(Vec<View>);

#[derive(Debug, Default)]
pub(crate) struct View {
    pub buckets: HashMap<Value, Bucket>,
    /// The facts on which a filter or key fails to evaluate. They might belong anywhere.
    pub faulty: BTreeSet<FactId>,
}

#[derive(Debug)]
pub(crate) struct Bucket {
    pub ids: BTreeSet<FactId>,
    /// In a view with a measure: the aggregate of the facts before some id.
    memo: Option<Box<RefCell<(FactId, Running)>>>,
}

impl Index {
    pub(super) fn new(plan: &Plan) -> Self {
        Self(plan.views.iter().map(|_| View::default()).collect())
    }

    pub(crate) fn view(&self, id: ViewId) -> &View {
        &self.0[id.0]
    }

    /// Adds or removes a fact. Returns its key, if it belongs to the view.
    pub(super) fn update(
        &mut self,
        state: &State,
        view: ViewId,
        id: FactId,
        fact: &Value,
        added: bool,
    ) -> Option<Value> {
        let (shape, view) = (&state.version().plan().view(view).shape, &mut self.0[view.0]);
        let mut slots: SmallVec<[Value; 4]> = smallvec![Value::Null; shape.slot];
        slots.push(fact.clone());
        Scope { slots: &slots, ..Scope::new(state, None) }.with_row(fact, |scope| {
            let Ok(key) = place(scope, shape) else {
                if added {
                    view.faulty.insert(id);
                } else {
                    view.faulty.remove(&id);
                }
                return Some(Value::Null);
            };
            match view.buckets.entry(key.clone()?) {
                Entry::Occupied(bucket) if !added && bucket.get().ids.len() == 1 => {
                    bucket.remove();
                }
                Entry::Occupied(mut bucket) if !added => bucket.get_mut().remove(scope, shape, id),
                bucket => {
                    bucket.or_insert_with(|| Bucket::new(shape)).ids.insert(id);
                }
            }
            key
        })
    }
}

fn place<'a>(scope: Scope<'a>, shape: &'a Shape) -> Result<Option<Value>, EvalError> {
    for filter in &shape.filters {
        if !scope.test(filter)? {
            return Ok(None);
        }
    }
    scope.key(&shape.keys).map(Some)
}

impl View {
    /// The oldest fact in a range that may have this key.
    pub(super) fn first(&self, key: &Value, range: std::ops::Range<FactId>) -> Option<FactId> {
        let first = |ids: &BTreeSet<FactId>| ids.range(range.start..).next().copied();
        let keyed = self.buckets.get(key).and_then(|bucket| first(&bucket.ids));
        keyed.into_iter().chain(first(&self.faulty)).min().filter(|id| *id < range.end)
    }
}

impl Bucket {
    fn new(shape: &Shape) -> Self {
        Self { ids: BTreeSet::new(), memo: shape.measure.as_ref().map(|_| Box::default()) }
    }

    /// Folds the facts that the remembered aggregate does not hold yet.
    pub(crate) fn resume(
        &self,
        fold: impl FnOnce(&mut Running, Range<'_, FactId>) -> Result<Value, EvalError>,
    ) -> Result<Value, EvalError> {
        let (from, mut running) = self.memo.as_ref().map(|memo| memo.take()).unwrap_or_default();
        let result = fold(&mut running, self.ids.range(from..))?;
        if let (Some(memo), Some(last)) = (&self.memo, self.ids.last()) {
            memo.replace((FactId(last.0 + 1), running));
        }
        Ok(result)
    }

    fn remove<'a>(&mut self, scope: Scope<'a>, shape: &'a Shape, id: FactId) {
        self.ids.remove(&id);
        let (Some(memo), Some((aggregate, expr))) = (&mut self.memo, &shape.measure) else {
            return;
        };
        let (from, running) = memo.get_mut();
        if id < *from && !scope.value(expr).is_ok_and(|value| running.retract(*aggregate, &value)) {
            memo.take();
        }
    }
}
