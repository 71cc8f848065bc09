//! JSON Schemas, generated from the types that are printed.

use schemars::generate::SchemaSettings;
use schemars::transform::Transform;
use schemars::{JsonSchema, Schema};
use serde_json::{Value as Json, json};

/// What a document's id starts with.
pub const PREFIX: &str = "whipplescript.";

/// Of a document that whip writes.
pub fn written<T: JsonSchema>() -> Schema {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

/// Of a document that people write.
pub fn read<T: JsonSchema>() -> Schema {
    generate::<T>(SchemaSettings::draft2020_12().for_deserialize())
}

fn generate<T: JsonSchema>(settings: SchemaSettings) -> Schema {
    settings.with_transform(StateIds).into_generator().into_root_schema_for::<T>()
}

/// serde writes a struct's `tag`, which is how a document states its id, but schemars omits it.
#[derive(Clone)]
struct StateIds;

impl Transform for StateIds {
    fn transform(&mut self, schema: &mut Schema) {
        let root = schema.ensure_object();
        let definitions = root.get_mut("$defs").and_then(Json::as_object_mut);
        for (name, definition) in definitions.into_iter().flatten() {
            state_id(name, definition.as_object_mut());
        }
        let title = root.get("title").and_then(Json::as_str).unwrap_or_default().to_owned();
        state_id(&title, Some(root));
    }
}

fn state_id(id: &str, schema: Option<&mut serde_json::Map<String, Json>>) -> Option<()> {
    let schema = schema.filter(|_| id.starts_with(PREFIX))?;
    let member = schema.shift_remove("x-id-member").unwrap_or("schema".into());
    let properties = schema.entry("properties").or_insert(json!({})).as_object_mut()?;
    properties.shift_insert(0, member.as_str()?.into(), json!({ "const": id }));
    let required = schema.entry("required").or_insert(json!([])).as_array_mut()?;
    required.retain(|name| *name != member);
    required.insert(0, member);
    Some(())
}
