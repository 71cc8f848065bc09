use serde_json::json;

use super::backends::JUDGE;
use super::mock::{Mock, says};
use super::{blockage, one_turn};
use crate::sandbox::Sandbox;

/// Each call of the mock then costs a tenth of a dollar.
const PRICES: &str = r#"{"prices": [{"provider": "openai-generic", "model": "m", "input_per_mtok_usd": 1000, "output_per_mtok_usd": 0}]}"#;

fn tireless() -> (Sandbox, Mock) {
    let mock = Mock::calling(&vec![("ls", json!({})); 100]);
    let sandbox = Sandbox::with_main(&one_turn(
        "file store here { root \".\" }",
        "profile \"repo-reader\"",
        "with access to here { read }",
    ));
    sandbox.write("prices.json", PRICES);
    (mock.serving(&sandbox).with_env("WHIPPLESCRIPT_PROVIDER_CONFIGS", "prices.json"), mock)
}

#[test]
fn a_model_that_never_stops_is_stopped_by_each_budget_and_resumes_when_it_is_raised() {
    for (flag, low, high) in
        [("--max-calls", "3", "5"), ("--max-tokens", "300", "500"), ("--max-spend", "0.3", "0.5")]
    {
        let (sandbox, mock) = tireless();
        assert_eq!(blockage(&sandbox, &format!("{flag} {low}")).0, "budget", "{flag}");
        sandbox.report("run --instance last");
        assert_eq!(mock.requests().len(), 3, "{flag}");

        sandbox.report(&format!("budget last {flag} {high}"));
        sandbox.report("run --instance last");
        assert_eq!((mock.requests().len(), mock.last().tool_results().len()), (5, 4), "{flag}");
        let spend = &sandbox.report("status last")["spend"];
        assert_eq!(
            [&spend["calls"], &spend["tokens"], &spend["cost_usd"]],
            [&json!(5), &json!(550), &json!(0.5)]
        );
    }
}

#[test]
fn without_a_budget_the_turn_times_out_after_its_steps_and_a_retry_goes_on_from_there() {
    let (sandbox, mock) = tireless();
    assert!(sandbox.run("run main.whip").stderr.contains("cause: the turn reached its limit"));
    assert_eq!(
        (sandbox.report("effects last")[0]["status"].as_str(), mock.requests().len()),
        (Some("timed_out"), 16)
    );
    let effect = sandbox.report("effects last")[0]["effect_id"].take();
    sandbox.report(&format!("retry last {}", effect.as_str().unwrap()));
    sandbox.report("run --instance last");
    assert_eq!(mock.last().tool_results().len(), 31);
}

#[test]
fn under_a_spend_limit_a_model_without_a_price_is_never_called() {
    let mock = Mock::answering(vec![says("{}")]);
    for source in [JUDGE, &one_turn("", "", "")] {
        assert_eq!(
            blockage(&mock.serving(&Sandbox::with_main(source)), "--max-spend 100").0,
            "budget"
        );
    }
    assert!(mock.requests().is_empty());
}

#[test]
fn a_repair_that_the_budget_stopped_is_the_next_call() {
    let mock = Mock::answering(vec![says("Yes!"), says(r#"{"urgent": true}"#)]);
    let sandbox = mock.serving(&Sandbox::with_main(JUDGE));
    assert_eq!(blockage(&sandbox, "--max-calls 1").0, "budget");
    sandbox.report("budget last --max-calls 2");
    assert_eq!(sandbox.report("run --instance last")["status"], "completed");
    assert_eq!(mock.last().said_by("assistant"), ["Yes!"]);
}

#[test]
fn a_limit_on_calls_stops_a_loop_on_the_fixture() {
    let sandbox = Sandbox::with_main(
        r#"@service workflow Main
        class Round { n int }
        table first as Round [{ n 0 }]
        rule again when Round as round => {
          then said <- prompt "Again?"
          done round -> record Round { n round.n + 1 }
        }"#,
    );
    assert_eq!(blockage(&sandbox, "--provider fixture --max-calls 0").0, "budget");
    sandbox.report("budget last --max-calls 3 --max-spend 1");
    sandbox.report("run --instance last");
    assert_eq!(sandbox.facts("last", "Round"), [json!({"n": 3})]);
}
