//! How an expected value is compared with an actual one.

use serde_json::Value;

/// Exact, except that an absent field and a null field are the same.
pub(super) fn equal(expected: &Value, actual: &Value) -> bool {
    match (expected, actual) {
        _ if expected == "<any>" => !actual.is_null(),
        (Value::Object(wanted), Value::Object(found)) => {
            wanted.keys().chain(found.keys()).all(|key| equal(&expected[key], &actual[key]))
        }
        (Value::Array(wanted), Value::Array(found)) => {
            wanted.len() == found.len() && wanted.iter().zip(found).all(|(a, b)| equal(a, b))
        }
        (Value::Number(wanted), Value::Number(found)) if wanted.is_f64() || found.is_f64() => {
            wanted.as_f64() == found.as_f64()
        }
        _ => expected == actual,
    }
}

/// For reports: objects may have more keys, and lists may come in any order.
pub(crate) fn subset(expected: &Value, actual: &Value) -> bool {
    match (expected, actual) {
        (Value::Object(wanted), Value::Object(found)) => wanted
            .iter()
            .all(|(key, value)| found.get(key).is_some_and(|found| subset(value, found))),
        (Value::Array(_), _) => pairs_off(expected, actual, subset),
        _ => equal(expected, actual),
    }
}

/// Whether two lists match one to one, in any order.
pub(super) fn pairs_off(
    expected: &Value,
    actual: &Value,
    same: fn(&Value, &Value) -> bool,
) -> bool {
    fn pair(wanted: &[Value], found: &[&Value], same: fn(&Value, &Value) -> bool) -> bool {
        let Some((first, rest)) = wanted.split_first() else { return found.is_empty() };
        let without = |index: usize| [&found[..index], &found[index + 1..]].concat();
        (0..found.len()).any(|index| same(first, found[index]) && pair(rest, &without(index), same))
    }
    let (Value::Array(wanted), Value::Array(found)) = (expected, actual) else { return false };
    wanted.len() == found.len() && pair(wanted, &found.iter().collect::<Vec<_>>(), same)
}
