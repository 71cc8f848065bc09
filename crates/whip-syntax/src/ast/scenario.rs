use super::{Expr, Fields, Name, Spanned};

/// A `test` block.
#[derive(Debug)]
pub struct Scenario {
    pub name: Name,
    pub clauses: Vec<Spanned<ScenarioClause>>,
}

#[derive(Debug)]
pub enum ScenarioClause {
    Workflow(Name),
    Given(Given),
    StubAgent(Name, Stub<Name>),
    StubCoercion(Name, Stub<Fields>),
    /// By the name after `as`.
    StubEffect(Name, Stub<Returned>),
    Run(Run),
    Expect(Expectation),
}

#[derive(Debug)]
pub enum Given {
    Input(Fields),
    Fact(Name, Fields),
    Signal(Name, Fields),
    Clock(Name),
    Issue { tracker: Name, fields: Fields },
    File { store: Name, path: Name, content: Name },
}

#[derive(Debug)]
pub enum Returned {
    Text(Name),
    Record(Fields),
}

#[derive(Debug)]
pub enum Stub<T> {
    /// `succeeds`, `fails`, `times_out` or `cancels`.
    Outcome(Name),
    Returns(T),
}

#[derive(Debug)]
pub enum Run {
    UntilIdle,
    /// `completed` or `failed`.
    UntilWorkflow(Name),
    Steps(i64),
}

#[derive(Debug)]
pub enum Expectation {
    Workflow {
        status: Name,
        contract: Option<Name>,
    },
    /// Without a count, at least one firing.
    Fired {
        rule: Name,
        times: Option<i64>,
    },
    Effect {
        kind: Name,
        status: Name,
    },
    No(Name),
    Diagnostic(Name),
    /// Without a count, at least one fact.
    Facts {
        name: Name,
        filter: Option<Expr>,
        count: Option<i64>,
    },
}
