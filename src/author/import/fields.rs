//! An object of another tool's. Fields are taken out as they are carried, so that the rest can be named.

use serde_json::{Map, Value};

#[derive(Clone, Debug, Default)]
pub(super) struct Fields(pub(super) Map<String, Value>);

impl Fields {
    pub(super) fn of(value: Value) -> Option<Self> {
        if let Value::Object(map) = value { Some(Self(map)) } else { None }
    }

    /// Takes the first of these keys whose value `read` accepts.
    pub(super) fn take<T>(&mut self, keys: &[&str], read: impl Fn(&Value) -> Option<T>) -> Option<T> {
        let (key, found) = keys.iter().find_map(|key| Some((key, read(self.0.get(*key)?)?)))?;
        self.0.shift_remove(*key);
        Some(found)
    }

    pub(super) fn text(&mut self, keys: &[&str]) -> Option<String> {
        self.take(keys, text)
    }

    pub(super) fn number(&mut self, key: &str) -> Option<u64> {
        self.take(&[key], Value::as_u64)
    }

    /// One value stands for a list of one.
    pub(super) fn list(&mut self, key: &str) -> Vec<Value> {
        match self.0.shift_remove(key) {
            Some(Value::Array(items)) => items,
            other => other.into_iter().filter(|value| !is_empty(value)).collect(),
        }
    }

    /// The names of the fields that hold something and were not taken.
    pub(super) fn rest(self, prefix: &str) -> impl Iterator<Item = String> {
        self.0.into_iter().filter(|(_, value)| !is_empty(value)).map(move |(key, _)| format!("`{prefix}{key}`"))
    }
}

pub(super) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.trim().is_empty() => Some(text.replace("\r\n", "\n")),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

pub(super) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
