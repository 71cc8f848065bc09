//! Chooses the views that a workflow needs, and how each rule and query reads them.

use std::collections::BTreeSet;

use foldhash::HashMap;
use whip_ir::{Aggregate, Expr, Fold, Query, Rows, Rule, Text, Workflow};

use super::uses::{Uses, bound_parts, conjuncts, equated};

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
    /// The aggregate that each group remembers between readings.
    pub measure: Option<(Aggregate, Expr)>,
}

#[derive(Debug)]
pub(super) struct ViewPlan {
    pub shape: Shape,
    /// The rules for which a new member may make a match.
    pub readers: Vec<usize>,
}

#[derive(Debug)]
pub(crate) struct QueryPlan {
    pub view: ViewId,
    pub probe: Vec<Expr>,
    /// The conjuncts that the view does not answer.
    pub residue: Vec<Expr>,
}

#[derive(Debug)]
pub(super) struct RulePlan {
    /// By clause: the facts that pass its own conjuncts.
    pub members: Vec<ViewId>,
    /// By the leftmost clause that holds a new fact.
    pub joins: Vec<Join>,
    /// By conjunct: if it reads the state, the values that decide its lane.
    pub lanes: Vec<Option<Vec<Expr>>>,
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
    pub view: ViewId,
    pub probe: Vec<Expr>,
    /// The conjuncts that become decidable here.
    pub tests: Vec<usize>,
}

/// `key == probe`, where the key reads one clause and the probe only others.
struct Link<'a> {
    conjunct: usize,
    clause: usize,
    key: &'a Expr,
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
        let (mut filters, mut keys, mut probe, mut residue) = Default::default();
        // Once a conjunct that may fail is left over, a later one must not hide rows from it. For
        // the same reason a filter must not hide rows from an earlier key that may fail.
        let (mut may_narrow, mut may_filter) = (true, true);
        for part in parts {
            let is_key = |(key, probe): &(&Expr, &Expr)| {
                let (key, probe) = (Uses::of(key, all), Uses::of(probe, all));
                key.row && key.row_only() && !probe.row && !probe.state
            };
            if may_narrow && may_filter && uses(part).row_only() {
                Vec::push(&mut filters, part.clone());
            } else if let Some((key, value)) = equated(part).find(is_key).filter(|_| may_narrow) {
                may_filter &= !uses(key).can_fail;
                Vec::push(&mut keys, key.clone());
                Vec::push(&mut probe, value.clone());
            } else {
                may_narrow &= !uses(part).can_fail;
                Vec::push(&mut residue, part.clone());
            }
        }
        let measure = match &query.fold {
            Fold::Aggregate(aggregate, expr) if residue.is_empty() && uses(expr).row_only() => {
                Some((*aggregate, expr.clone()))
            }
            _ => None,
        };
        let view = self.intern(Shape { name: name.clone(), slot: 0, filters, keys, measure });
        Some(QueryPlan { view, probe, residue })
    }

    fn rule(&mut self, rule: &Rule, all: &[Query]) -> RulePlan {
        let guard: Vec<_> = rule.guard.iter().map(|c| (&c.expr, Uses::of(&c.expr, all))).collect();
        let shape = |(clause, name): (usize, &Text)| {
            let own = guard.iter().filter(|(_, uses)| uses.slot_only(clause));
            let filters = own.map(|(expr, _)| (*expr).clone()).collect();
            Shape { name: name.clone(), slot: clause, filters, keys: Vec::new(), measure: None }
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
            let keys = used.iter().map(|link| link.key.clone()).collect();
            let view = self.intern(Shape { keys, ..shapes[clause].clone() });
            bound.insert(clause);
            let is_test = |conjunct: &usize| {
                let Uses { slots, state, .. } = &guard[*conjunct].1;
                let is_decidable = slots.contains(&clause) && slots.is_subset(&bound);
                !state
                    && slots.len() > 1
                    && is_decidable
                    && used.iter().all(|l| l.conjunct != *conjunct)
            };
            let tests = (0..guard.len()).filter(is_test).collect();
            let probe = used.iter().map(|link| link.probe.clone()).collect();
            steps.push(JoinStep { clause, view, probe, tests });

            let reachable = links.iter().filter(|link| link.needs.is_subset(&bound));
            let keyed = reachable.map(|link| link.clause).filter(|c| !bound.contains(c)).min();
            next = keyed.or_else(|| (0..shapes.len()).find(|clause| !bound.contains(clause)));
        }
        let descent = steps.windows(2).rposition(|pair| pair[0].clause > pair[1].clause);
        Join { steps, lazy_from: descent.map_or(0, |index| index + 1) }
    }
}

fn links<'a>(guard: &[(&'a Expr, Uses)], all: &[Query]) -> Vec<Link<'a>> {
    let mut links = Vec::new();
    for (conjunct, (expr, _)) in guard.iter().enumerate().filter(|(_, (_, uses))| !uses.state) {
        for (key, probe) in equated(expr) {
            let (reads, needs) = (Uses::of(key, all), Uses::of(probe, all).slots);
            let clause = reads.slots.first().copied().filter(|clause| reads.slot_only(*clause));
            if let Some(clause) = clause.filter(|c| !needs.is_empty() && !needs.contains(c)) {
                links.push(Link { conjunct, clause, key, probe, needs });
            }
        }
    }
    links
}
