//! `test` blocks.

use super::{K, Parsed, Parser};
use crate::ast::{Expectation, Given, Returned, Run, Scenario, ScenarioClause, Stub};

const ENDINGS: &[&str] = &["completed", "failed"];

impl Parser<'_> {
    pub(super) fn scenario(&mut self) -> Parsed<Scenario> {
        let name = self.string()?;
        let clauses = self.braced(|p| p.node(K::Clause, |p| p.spanned(Self::scenario_clause)))?;
        Ok(Scenario { name, clauses })
    }

    fn scenario_clause(&mut self) -> Parsed<ScenarioClause> {
        let words = ["workflow", "given", "stub", "run", "expect"];
        Ok(match &*self.one_of("a clause of a test", &words)? {
            "workflow" => ScenarioClause::Workflow(self.name()?),
            "given" => ScenarioClause::Given(self.given()?),
            "stub" => self.stub_clause()?,
            "run" => ScenarioClause::Run(self.run()?),
            _ => ScenarioClause::Expect(self.expectation()?),
        })
    }

    fn given(&mut self) -> Parsed<Given> {
        let words = ["input", "fact", "signal", "clock", "tracker", "file"];
        Ok(match &*self.one_of("something a test can be given", &words)? {
            "input" => Given::Input(self.fields()?),
            "fact" => Given::Fact(self.name()?, self.fields()?),
            "signal" => Given::Signal(self.dotted_name()?, self.fields()?),
            "clock" => Given::Clock(self.following("at", Self::string)?),
            "tracker" => Given::Issue {
                tracker: self.name()?,
                fields: self.following("issue", Self::fields)?,
            },
            _ => Given::File {
                store: self.name()?,
                path: self.following("at", Self::string)?,
                content: self.string()?,
            },
        })
    }

    fn stub_clause(&mut self) -> Parsed<ScenarioClause> {
        let returned = |p: &mut Self| match p.kind() {
            K::OpenBrace => p.fields().map(Returned::Record),
            _ => p.string().map(Returned::Text),
        };
        Ok(match &*self.one_of("something a test can stub", &["agent", "coerce", "effect"])? {
            "agent" => ScenarioClause::StubAgent(self.name()?, self.stub(Self::string)?),
            "coerce" => ScenarioClause::StubCoercion(self.name()?, self.stub(Self::fields)?),
            _ => ScenarioClause::StubEffect(self.name()?, self.stub(returned)?),
        })
    }

    fn stub<T>(&mut self, value: fn(&mut Self) -> Parsed<T>) -> Parsed<Stub<T>> {
        let words = ["succeeds", "fails", "times_out", "cancels", "returns"];
        match self.one_of("an outcome of a stub", &words)? {
            word if word.value == "returns" => value(self).map(Stub::Returns),
            outcome => Ok(Stub::Outcome(outcome)),
        }
    }

    fn run(&mut self) -> Parsed<Run> {
        if self.one_of("a way to run", &["until", "for"])?.value == "for" {
            let steps = self.int()?;
            return self.expect("steps").map(|()| Run::Steps(steps));
        }
        Ok(match &*self.one_of("something to run until", &["idle", "workflow"])? {
            "idle" => Run::UntilIdle,
            _ => Run::UntilWorkflow(self.one_of("an ending", ENDINGS)?),
        })
    }

    fn expectation(&mut self) -> Parsed<Expectation> {
        // `workflow.invoke.succeeded` names a fact, though it starts with a keyword.
        let keyword = if self.word(1) == "." { "" } else { self.word(0) };
        if !matches!(keyword, "workflow" | "rule" | "effect" | "no" | "diagnostic") {
            return self.expected_facts();
        }
        self.bump();
        Ok(match keyword {
            "workflow" => {
                let status = self.one_of("an ending", ENDINGS)?;
                let named = status.value == "failed" && self.eat("with");
                Expectation::Workflow { status, contract: named.then(|| self.name()).transpose()? }
            }
            "rule" => Expectation::Fired { rule: self.dotted_name()?, times: self.firings()? },
            "effect" => Expectation::Effect {
                kind: self.dotted_name()?,
                status: self.one_of("a status", &["requested", "completed", "failed"])?,
            },
            "no" => Expectation::No(self.dotted_name()?),
            _ => Expectation::Diagnostic(self.dotted_name()?),
        })
    }

    fn firings(&mut self) -> Parsed<Option<i64>> {
        if self.eat_phrase("did not fire") {
            return Ok(Some(0));
        }
        self.one_of("something a rule does", &["fired", "did not fire"])?;
        if self.kind() != K::Int {
            return Ok(None);
        }
        let times = self.int()?;
        self.one_of("the word `times`", &["times", "time"]).map(|_| Some(times))
    }

    fn expected_facts(&mut self) -> Parsed<Expectation> {
        let name = self.dotted_name()?;
        let (filter, count) =
            match &*self.one_of("a test of facts", &["exists", "where", "count"])? {
                "exists" => (None, None),
                "where" => (Some(self.expr()?), None),
                _ => {
                    let filter = self.eat("where").then(|| self.expr()).transpose()?;
                    (filter, Some(self.following("is", Self::int)?))
                }
            };
        Ok(Expectation::Facts { name, filter, count })
    }
}
