//! Chooses the views that a workflow needs, and how each rule and query reads them.

use std::collections::BTreeSet;

use foldhash::HashMap;
use whip_ir::{Aggregate, Expr, Fold, Operator, Query, Rows, Rule, Text, Workflow};

use super::uses::{Uses, bound_parts, compared, conjuncts};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ViewId(pub(super) usize);

#[derive(Debug, Default)]
pub(crate) struct Plan {
    pub(super) views: Vec<ViewPlan>,
    by_shape: HashMap<Shape, ViewId>,
    by_name: HashMap<Text, Vec<ViewId>>,
    pub(super) rules: Vec<RulePlan>,
    /// By query. Effects are already counted, so their queries have none.
    pub queries: Vec<Option<QueryPlan>>,
}

/// The facts of one name that pass the filters, grouped by the keys.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shape {
    name: Text,
    /// The expressions see the fact both in this slot and as the row.
    pub slot: usize,
    pub filters: Vec<Expr>,
    pub keys: Vec<Expr>,
    /// What inequalities compare, as their left sides.
    pub bounds: Vec<(Expr, Operator)>,
    /// The aggregate that each group remembers between readings.
    pub measure: Option<(Aggregate, Expr)>,
}

#[derive(Debug)]
pub(super) struct ViewPlan {
    pub shape: Shape,
    /// The rules for which a new member may make a match.
    pub readers: Vec<usize>,
}

/// A view, with the right side for each of its keys and bounds.
#[derive(Debug)]
pub(crate) struct Lookup {
    pub view: ViewId,
    pub probe: Vec<Expr>,
    pub limits: Vec<Expr>,
}

#[derive(Debug)]
pub(crate) struct QueryPlan {
    pub lookup: Lookup,
    /// The conjuncts that the view does not answer.
    pub residue: Vec<Expr>,
    /// It counts the rows in a range of one value, and tests nothing else.
    pub counts_range: bool,
}

#[derive(Debug)]
pub(super) struct RulePlan {
    /// By clause: the facts that pass its own conjuncts.
    pub members: Vec<ViewId>,
    /// By the leftmost clause that holds a new fact.
    pub joins: Vec<Join>,
    /// By conjunct: if it reads the state, the values that decide its lane.
    pub lanes: Vec<Option<Vec<Expr>>>,
    /// By conjunct: if it equates a bound value with something that mentions no binding, that
    /// thing. Its value names the one lane that can pass, so no other needs to wake.
    pub selectors: Vec<Option<Expr>>,
}

#[derive(Debug)]
pub(super) struct Join {
    pub steps: Vec<JoinStep>,
    /// The steps from here on are in clause order, so a cursor can take them lazily. Those before
    /// are expanded at once, into one cursor for each way of filling them.
    pub lazy_from: usize,
}

#[derive(Debug)]
pub(super) struct JoinStep {
    pub clause: usize,
    pub lookup: Lookup,
    /// The conjuncts that become decidable here.
    pub tests: Vec<usize>,
}

/// `key OPERATOR probe`, where the key reads one clause and the probe only others.
struct Link<'a> {
    conjunct: usize,
    clause: usize,
    key: &'a Expr,
    operator: Operator,
    probe: &'a Expr,
    needs: BTreeSet<usize>,
}

impl Plan {
    pub(crate) fn new(workflow: &Workflow) -> Self {
        let mut plan = Self::default();
        let all = &workflow.queries;
        plan.queries = all.iter().map(|query| plan.query(query, all)).collect();
        plan.rules = workflow.rules.values().map(|rule| plan.rule(rule, all)).collect();
        for (index, rule) in plan.rules.iter().enumerate() {
            rule.members.iter().for_each(|view| plan.views[view.0].readers.push(index));
        }
        plan
    }

    /// Whether any clause or query can see facts with this name.
    pub(crate) fn mentions(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    pub(super) fn views_of(&self, name: &str) -> &[ViewId] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub(super) fn view(&self, id: ViewId) -> &ViewPlan {
        &self.views[id.0]
    }

    fn intern(&mut self, shape: Shape) -> ViewId {
        if let Some(known) = self.by_shape.get(&shape) {
            return *known;
        }
        let id = ViewId(self.views.len());
        self.by_name.entry(shape.name.clone()).or_default().push(id);
        self.by_shape.insert(shape.clone(), id);
        self.views.push(ViewPlan { shape, readers: Vec::new() });
        id
    }

    fn query(&mut self, query: &Query, all: &[Query]) -> Option<QueryPlan> {
        let Rows::Facts(name) = &query.over else { return None };
        let uses = |expr| Uses::of(expr, all);
        let mut parts = Vec::new();
        query.filter.iter().for_each(|filter| conjuncts(filter, &mut parts));
        let (mut shape, mut comparisons, mut residue) =
            (Shape::new(name, 0), Vec::new(), Vec::new());
        // Once a conjunct that may fail is left over, a later one must not hide rows from it. For
        // the same reason a filter must not hide rows from an earlier key that may fail.
        let (mut may_narrow, mut may_filter) = (true, true);
        for part in parts {
            let is_indexed = |(key, _, probe): &(&Expr, Operator, &Expr)| {
                let (key, probe) = (Uses::of(key, all), Uses::of(probe, all));
                key.row && key.row_only() && !probe.row && !probe.state
            };
            if may_narrow && may_filter && uses(part).row_only() {
                shape.filters.push(part.clone());
            } else if let Some(comparison) = compared(part).find(is_indexed).filter(|_| may_narrow)
            {
                may_filter &= !uses(comparison.0).can_fail;
                comparisons.push(comparison);
                residue.extend((comparison.1 != Operator::Equal).then(|| part.clone()));
            } else {
                may_narrow &= !uses(part).can_fail;
                residue.push(part.clone());
            }
        }
        shape.measure = match &query.fold {
            Fold::Aggregate(aggregate, expr) if residue.is_empty() && uses(expr).row_only() => {
                Some((*aggregate, expr.clone()))
            }
            _ => None,
        };
        let lookup = self.lookup(shape, comparisons.into_iter());
        let bounds = &self.view(lookup.view).shape.bounds;
        let counts_range = matches!(query.fold, Fold::Count)
            && residue.len() == bounds.len()
            && bounds.windows(2).all(|pair| pair[0].0 == pair[1].0);
        Some(QueryPlan { lookup, residue, counts_range })
    }

    fn lookup<'a>(
        &mut self,
        mut shape: Shape,
        comparisons: impl Iterator<Item = (&'a Expr, Operator, &'a Expr)>,
    ) -> Lookup {
        let (mut probe, mut limits) = (Vec::new(), Vec::new());
        for (left, operator, right) in comparisons {
            if operator == Operator::Equal {
                shape.keys.push(left.clone());
                probe.push(right.clone());
            } else {
                shape.bounds.push((left.clone(), operator));
                limits.push(right.clone());
            }
        }
        Lookup { view: self.intern(shape), probe, limits }
    }

    fn rule(&mut self, rule: &Rule, all: &[Query]) -> RulePlan {
        let guard: Vec<_> = rule.guard.iter().map(|c| (&c.expr, Uses::of(&c.expr, all))).collect();
        let shape = |(clause, name): (usize, &Text)| {
            let own = guard.iter().filter(|(_, uses)| uses.slot_only(clause));
            let filters = own.map(|(expr, _)| (*expr).clone()).collect();
            Shape { filters, ..Shape::new(name, clause) }
        };
        let shapes: Vec<_> = rule.clauses.iter().enumerate().map(shape).collect();
        let links = links(&guard, all);
        let lane = |(expr, uses): &(&Expr, Uses)| {
            let mut parts = Vec::new();
            uses.state.then(|| bound_parts(expr, all, &mut parts)).map(|()| parts)
        };
        RulePlan {
            members: shapes.iter().map(|shape| self.intern(shape.clone())).collect(),
            joins: (0..shapes.len()).map(|new| self.join(new, &shapes, &links, &guard)).collect(),
            lanes: guard.iter().map(lane).collect(),
            selectors: guard.iter().map(|(expr, _)| selector(expr, all)).collect(),
        }
    }

    fn join(
        &mut self,
        new: usize,
        shapes: &[Shape],
        links: &[Link],
        guard: &[(&Expr, Uses)],
    ) -> Join {
        let is_linked = links.iter().any(|link| link.needs.contains(&new));
        let mut next = Some(if is_linked { new } else { 0 });
        let (mut bound, mut steps) = (BTreeSet::new(), Vec::new());
        while let Some(clause) = next {
            let usable = |link: &&Link| link.clause == clause && link.needs.is_subset(&bound);
            let used: Vec<_> = links.iter().filter(usable).collect();
            let lookup = self.lookup(
                shapes[clause].clone(),
                used.iter().map(|it| (it.key, it.operator, it.probe)),
            );
            bound.insert(clause);
            let is_test = |conjunct: &usize| {
                let Uses { slots, state, .. } = &guard[*conjunct].1;
                let is_decidable = slots.contains(&clause) && slots.is_subset(&bound);
                !state
                    && slots.len() > 1
                    && is_decidable
                    && used.iter().all(|l| l.conjunct != *conjunct || l.operator != Operator::Equal)
            };
            let tests = (0..guard.len()).filter(is_test).collect();
            steps.push(JoinStep { clause, lookup, tests });

            let reachable = links
                .iter()
                .filter(|it| it.operator == Operator::Equal && it.needs.is_subset(&bound));
            let keyed = reachable.map(|link| link.clause).filter(|c| !bound.contains(c)).min();
            next = keyed.or_else(|| (0..shapes.len()).find(|clause| !bound.contains(clause)));
        }
        let descent = steps.windows(2).rposition(|pair| pair[0].clause > pair[1].clause);
        Join { steps, lazy_from: descent.map_or(0, |index| index + 1) }
    }
}

impl Shape {
    fn new(name: &Text, slot: usize) -> Self {
        let (filters, keys, bounds) = Default::default();
        Self { name: name.clone(), slot, filters, keys, bounds, measure: None }
    }
}

fn selector(conjunct: &Expr, all: &[Query]) -> Option<Expr> {
    let selects = |(bound, operator, free): &(&Expr, Operator, &Expr)| {
        let (bound, free) = (Uses::of(bound, all), Uses::of(free, all));
        *operator == Operator::Equal
            && !bound.slots.is_empty()
            && !bound.state
            && free.slots.is_empty()
            && free.state
    };
    compared(conjunct).find(selects).map(|(_, _, free)| free.clone())
}

fn links<'a>(guard: &[(&'a Expr, Uses)], all: &[Query]) -> Vec<Link<'a>> {
    let mut links = Vec::new();
    for (conjunct, (expr, _)) in guard.iter().enumerate().filter(|(_, (_, uses))| !uses.state) {
        for (key, operator, probe) in compared(expr) {
            let (reads, needs) = (Uses::of(key, all), Uses::of(probe, all).slots);
            let clause = reads.slots.first().copied().filter(|clause| reads.slot_only(*clause));
            if let Some(clause) = clause.filter(|c| !needs.is_empty() && !needs.contains(c)) {
                links.push(Link { conjunct, clause, key, operator, probe, needs });
            }
        }
    }
    links
}
