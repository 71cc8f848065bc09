use serde_json::{Value as Json, json};
use whip_ir::{Value, object};
use whip_models::{Backend, Coercion, Message, ModelError, Reply, Stop, Verdict};

use crate::{saying, typed};

const TRIAGE: &str =
    "enum Level { Low High }\nclass Triage { urgent bool level Level note string? }";
const TREE: &str = "class Node { name string children Node[] }";

/// The question, and the schema that the backend is to enforce.
fn asked(
    declarations: &str,
    output: &str,
    prompt: Value,
    backend: Backend,
) -> (String, Option<Json>) {
    let (program, ty) = typed(declarations, output);
    let coercion = Coercion::new(&program.schema, &ty, &object! { "prompt": prompt }, backend);
    let [Message::User(question)] = coercion.prompt().messages else { panic!("not one question") };
    (question.clone(), coercion.prompt().schema.cloned())
}

fn schema(declarations: &str, output: &str) -> Json {
    asked(declarations, output, "Well?".into(), Backend::Openai).1.unwrap()
}

/// The value that a first reply gives, unless it needs repair.
fn accepted(declarations: &str, output: &str, reply: &str) -> Option<Json> {
    let (program, ty) = typed(declarations, output);
    let mut coercion =
        Coercion::new(&program.schema, &ty, &object! { "prompt": "Well?" }, Backend::Openai);
    match coercion.judge(saying(reply)).unwrap() {
        Verdict::Accepted(value) => Some(json!(value)),
        Verdict::Repair(_) => None,
    }
}

#[test]
fn a_class_is_a_closed_object_with_every_field_required_in_order() {
    let expected = json!({
        "type": "object",
        "properties": {
            "urgent": {"type": "boolean"},
            "level": {"type": "string", "enum": ["Low", "High"]},
            "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        },
        "required": ["urgent", "level", "note"],
        "additionalProperties": false,
    });
    assert_eq!(schema(TRIAGE, "Triage").to_string(), expected.to_string());
}

#[test]
fn an_enum_with_payloads_is_a_choice_of_objects_and_strings() {
    let choices =
        &schema("enum Ship { Now Late { days int } }", "Ship")["properties"]["value"]["anyOf"];
    assert_eq!(choices[0], json!({"type": "string", "const": "Now"}));
    assert_eq!(choices[1]["properties"]["variant"]["const"], "Late");
    assert_eq!(choices[1]["required"], json!(["variant", "days"]));
}

#[test]
fn a_recursive_class_refers_to_its_definition() {
    let schema = schema(TREE, "Node");
    assert_eq!(schema["properties"]["children"]["items"], json!({"$ref": "#/$defs/Node"}));
    assert_eq!(schema["$defs"]["Node"]["properties"], schema["properties"]);
}

#[test]
fn a_schema_grows_with_its_classes_and_not_with_the_paths_through_them() {
    let layers: String =
        (0..60).map(|n| format!("class C{n} {{ a C{0} b C{0} }}\n", n + 1)).collect();
    let (question, _) =
        asked(&(layers + "class C60 { leaf int }"), "C0", "Well?".into(), Backend::Openai);
    assert!(question.contains("$defs") && question.len() < 1 << 20, "{} bytes", question.len());
}

#[test]
fn a_schema_that_the_backend_cannot_enforce_goes_in_the_prompt() {
    let unions: String = (0..17).map(|n| format!("f{n} int? ")).collect();
    let unions = format!("class Wide {{ {unions} }}");
    for (declarations, output, backend, enforced) in [
        (TREE, "Node", Backend::Openai, true),
        (TREE, "Node", Backend::Anthropic, false),
        (&unions, "Wide", Backend::Xai, true),
        (&unions, "Wide", Backend::Anthropic, false),
        ("", "map<int>", Backend::Openai, false),
    ] {
        let (question, schema) = asked(declarations, output, "Well?".into(), backend);
        assert_eq!(schema.is_some(), enforced, "{output} on {backend}");
        assert_eq!(question == "Well?", enforced, "{question}");
    }
}

#[test]
fn the_output_format_fills_its_hole_and_no_other_text() {
    let pieces = Value::array(["Say {{ ctx.output_format }}. ", " Thanks."]);
    let (question, schema) = asked("", "int", pieces, Backend::Openai);
    assert!(question.starts_with("Say {{ ctx.output_format }}. Answer with JSON"));
    assert!(question.ends_with(&format!("\n{} Thanks.", schema.unwrap())));
}

#[test]
fn fences_and_the_case_of_enum_values_need_no_repair() {
    let expected = Some(json!({"level": "High", "urgent": true}));
    for reply in [
        r#"{"urgent": true, "level": "HIGH", "note": null}"#,
        "```json\n{\"urgent\": true, \"level\": \"High\"}\n```",
        "<think>Say ```{}```?</think>\n{\"urgent\": true, \"level\": \"High\"}",
        "Here it is:\r\n```\r\n{\"urgent\": true, \"level\": \"high\"}\r\n```\r\nDone.",
    ] {
        assert_eq!(accepted(TRIAGE, "Triage", reply), expected, "{reply}");
    }
    let late = accepted(
        "enum Ship { Now Late { days int } }",
        "Ship[]",
        r#"{"value": [{"variant": "late", "days": 2}, "NOW"]}"#,
    );
    assert_eq!(late, Some(json!([{"days": 2, "variant": "Late"}, "Now"])));
}

#[test]
fn text_is_never_recased_or_unfenced() {
    assert_eq!(accepted("", "\"high\" | string", r#"{"value": "HIGH"}"#), Some(json!("HIGH")));
    assert_eq!(accepted("", "string", r#"{"value": "```a```"}"#), Some(json!("```a```")));
    assert_eq!(accepted("", "\"ab\" | \"AB\"", r#"{"value": "Ab"}"#), None);
}

#[test]
fn a_value_of_the_wrong_type_is_never_accepted() {
    for reply in [
        r#"{"urgent": "true", "level": "Low"}"#,
        r#"{"urgent": true, "level": "Medium"}"#,
        r#"{"urgent": true}"#,
        r#"{"urgent": true, "level": "Low", "extra": 1}"#,
        "It is urgent.",
        "",
    ] {
        assert_eq!(accepted(TRIAGE, "Triage", reply), None, "{reply}");
    }
}

#[test]
fn a_mismatch_is_quoted_back_once_and_then_fails() {
    let (program, ty) = typed(TRIAGE, "Triage");
    let mut coercion =
        Coercion::new(&program.schema, &ty, &object! { "prompt": "Well?" }, Backend::Xai);
    let wrong = r#"{"urgent": "yes", "level": "Low"}"#;
    assert_eq!(coercion.judge(saying(wrong)), Ok(Verdict::Repair(wrong.to_owned())));
    let [_, Message::Assistant(said), Message::User(complaint)] = coercion.prompt().messages else {
        panic!("no repair")
    };
    assert_eq!(said.text, wrong);
    assert!(complaint.contains("`urgent` must be a bool"), "{complaint}");
    assert!(matches!(coercion.judge(saying(wrong)), Err(ModelError::WrongType { .. })));
}

#[test]
fn a_refused_or_truncated_reply_is_not_repaired_even_if_it_parses() {
    let (program, ty) = typed("", "int");
    let mut coercion =
        Coercion::new(&program.schema, &ty, &object! { "prompt": "Well?" }, Backend::Xai);
    let stopped = |stop| Reply { stop, ..saying(r#"{"value": 1}"#) };
    assert_eq!(coercion.judge(stopped(Stop::Truncated)), Err(ModelError::Truncated));
    assert!(matches!(coercion.judge(stopped(Stop::Refused)), Err(ModelError::Refused { .. })));
}

#[test]
fn a_prompt_takes_plain_text_as_well_as_the_wrapper() {
    let (program, ty) = typed("", "string");
    let input = object! { "prompt": "Well?", "function_name": "prompt" };
    for reply in ["Fine.\n", r#"{"value": "Fine."}"#] {
        let verdict =
            Coercion::new(&program.schema, &ty, &input, Backend::Xai).judge(saying(reply));
        assert_eq!(verdict, Ok(Verdict::Accepted("Fine.".into())));
    }
}
