//! The contents of the views.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use smallvec::{SmallVec, smallvec};
use whip_ir::Value;

use super::plan::{Lookup, Plan, Shape, ViewId};
use super::zones::{Sides, Zones};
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
    /// In a view with bounds.
    zones: Option<Box<Zones>>,
}

/// The values of a [`Lookup`], for one reading.
#[derive(Default)]
pub(crate) struct Probe {
    pub key: Value,
    limits: Sides,
}

impl Probe {
    pub(crate) fn new<'a>(scope: Scope<'a>, lookup: &'a Lookup) -> Result<Self, EvalError> {
        let limits =
            lookup.limits.iter().map(|limit| scope.value(limit)).collect::<Result<_, _>>()?;
        Ok(Self { key: scope.key(&lookup.probe)?, limits })
    }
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
            let Ok(place) = place(scope, shape) else {
                if added {
                    view.faulty.insert(id);
                } else {
                    view.faulty.remove(&id);
                }
                return Some(Value::Null);
            };
            let (key, sides) = place?;
            match view.buckets.entry(key.clone()) {
                Entry::Occupied(bucket) if !added && bucket.get().ids.len() == 1 => {
                    bucket.remove();
                }
                Entry::Occupied(mut bucket) if !added => bucket.get_mut().remove(scope, shape, id),
                bucket => {
                    bucket.or_insert_with(|| Bucket::new(shape)).insert(id, sides);
                }
            }
            Some(key)
        })
    }
}

fn place<'a>(scope: Scope<'a>, shape: &'a Shape) -> Result<Option<(Value, Sides)>, EvalError> {
    for filter in &shape.filters {
        if !scope.test(filter)? {
            return Ok(None);
        }
    }
    let sides = shape.bounds.iter().map(|(side, _)| scope.value(side)).collect::<Result<_, _>>()?;
    Ok(Some((scope.key(&shape.keys)?, sides)))
}

impl View {
    /// The oldest fact in a range that may answer a probe.
    pub(super) fn first(&self, probe: &Probe, range: std::ops::Range<FactId>) -> Option<FactId> {
        let found =
            self.buckets.get(&probe.key).and_then(|bucket| bucket.first(probe, range.start));
        found
            .into_iter()
            .chain(self.faulty.range(range.start..).next().copied())
            .min()
            .filter(|id| *id < range.end)
    }
}

impl Bucket {
    fn new(shape: &Shape) -> Self {
        let operators = shape.bounds.iter().map(|(_, operator)| *operator);
        let zones = (!shape.bounds.is_empty()).then(|| Box::new(Zones::new(operators)));
        Self { ids: BTreeSet::new(), memo: shape.measure.as_ref().map(|_| Box::default()), zones }
    }

    fn first(&self, probe: &Probe, from: FactId) -> Option<FactId> {
        match &self.zones {
            Some(zones) => zones.first(from, &probe.limits),
            None => self.ids.range(from..).next().copied(),
        }
    }

    /// How many facts lie in a probe's range, if that is known without visiting them.
    pub(crate) fn count_range(&self, probe: &Probe) -> Option<usize> {
        self.zones.as_ref()?.count(&probe.limits)
    }

    /// The facts from some id on that may answer a probe, oldest first.
    pub(crate) fn candidates(&self, probe: &Probe, from: FactId) -> impl Iterator<Item = FactId> {
        let bounded = self.zones.as_ref().and_then(|_| self.first(probe, from));
        let bounded = std::iter::successors(bounded, |last| self.first(probe, FactId(last.0 + 1)));
        bounded.chain(
            self.zones.is_none().then(|| self.ids.range(from..).copied()).into_iter().flatten(),
        )
    }

    fn insert(&mut self, id: FactId, sides: Sides) {
        self.ids.insert(id);
        if let Some(zones) = &mut self.zones {
            zones.push(id, sides);
        }
    }

    /// Folds the facts that the remembered aggregate does not hold yet.
    pub(crate) fn resume(
        &self,
        fold: impl FnOnce(&mut Running, FactId) -> Result<Value, EvalError>,
    ) -> Result<Value, EvalError> {
        let (from, mut running) = self.memo.as_ref().map(|memo| memo.take()).unwrap_or_default();
        let result = fold(&mut running, from)?;
        if let (Some(memo), Some(last)) = (&self.memo, self.ids.last()) {
            memo.replace((FactId(last.0 + 1), running));
        }
        Ok(result)
    }

    fn remove<'a>(&mut self, scope: Scope<'a>, shape: &'a Shape, id: FactId) {
        self.ids.remove(&id);
        self.zones.iter_mut().for_each(|zones| zones.remove(id));
        let (Some(memo), Some((aggregate, expr))) = (&mut self.memo, &shape.measure) else {
            return;
        };
        let (from, running) = memo.get_mut();
        if id < *from && !scope.value(expr).is_ok_and(|value| running.retract(*aggregate, &value)) {
            memo.take();
        }
    }
}
