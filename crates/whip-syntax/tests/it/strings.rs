//! Escapes, indentation and holes.

use whip_syntax::ast::{ExprKind, Part};

use crate::expression;

/// The value of a string, with the source of each hole in `‹›`.
fn value(written: &str) -> String {
    let ExprKind::Text(template) = expression(written).kind else { panic!("not a string") };
    let source = format!("assert {written}");
    let show = |part: &Part| match part {
        Part::Text(text) => text.to_string(),
        Part::Hole(hole) => {
            format!("‹{}›", &source[hole.span.start as usize..hole.span.end as usize])
        }
    };
    template.parts.iter().map(show).collect()
}

#[test]
fn known_escapes_are_decoded_and_others_stay() {
    assert_eq!(value(r#""\"\\\n\t\r\u{1F600}\d\u""#), "\"\\\n\t\r😀\\d\\u");
}

#[test]
fn a_hole_keeps_its_place_in_the_source() {
    assert_eq!(value(r#""é\n{{a}} {{ m[\"é\"] }}}""#), "é\n‹a› ‹m[\\\"é\\\"]›}");
}

#[test]
fn braces_that_open_no_hole_are_text() {
    assert_eq!(
        value(r#""\{{ a }} {\"a\": {\"b\": 1}} {{{ k }}: 1}""#),
        r#"{{ a }} {"a": {"b": 1}} {‹k›: 1}"#
    );
}

#[test]
fn a_text_loses_its_common_indentation_and_outer_blank_lines() {
    let written = "\"\"\" json \n\n      a \\n\n  \n    {{ b }}\n\n  \"\"\"";
    assert_eq!(value(written), "  a \\n\n\n‹b›");
    assert_eq!(value(&written.replace('\n', "\r\n")), value(written));
    let ExprKind::Text(template) = expression(written).kind else { panic!() };
    assert_eq!(template.content_type.as_deref(), Some("json"));
}

#[test]
fn a_text_may_end_with_a_quote() {
    assert_eq!(value("\"\"\"\nsay \"hi\"\"\"\""), "say \"hi\"");
}
