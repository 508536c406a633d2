//! JSON Schemas for editors, which accept the same loose forms as decoding does.

use schemars::generate::SchemaSettings;
use schemars::transform::transform_subschemas;
use schemars::{JsonSchema, Schema};
use serde_json::{Value, json};

pub(super) fn of<T: JsonSchema>() -> Schema {
    SchemaSettings::draft07().with_transform(loosen).into_generator().into_root_schema_for::<T>()
}

fn loosen(schema: &mut Schema) {
    transform_subschemas(&mut loosen, schema);
    let Some(keys) = schema.as_object_mut().filter(|keys| !keys.contains_key("enum") && !keys.contains_key("const"))
    else {
        return;
    };
    if keys.get("default").is_some_and(Value::is_null) {
        keys.shift_remove("default");
    }
    let mut types = match keys.get("type") {
        Some(Value::Array(types)) => types.clone(),
        Some(one) => vec![one.clone()],
        None => return,
    };
    let more: &[&str] = match types[0].as_str() {
        Some("string") => &["number", "boolean"],
        Some("object") if !keys.contains_key("required") => &["null"],
        Some("integer" | "number") => {
            keys.insert("pattern".to_owned(), r"^[0-9_.]+$".into());
            &["string"]
        }
        Some("boolean") => {
            keys.insert("pattern".to_owned(), "^(true|false|yes|no|on|off)$".into());
            &["string"]
        }
        Some("array") => {
            let item = keys.shift_remove("items").unwrap_or(Value::Bool(true));
            keys.shift_remove("type");
            keys.insert("anyOf".to_owned(), json!([{"type": ["array", "null"], "items": item}, item]));
            return;
        }
        _ => return,
    };
    for name in more {
        types.extend((!types.contains(&json!(name))).then(|| json!(name)));
    }
    keys.insert("type".to_owned(), types.into());
}
