//! Access to TOML values. A missing value, or one of the wrong type, reads as empty.

use toml::{Table, Value};

pub fn lookup<'a>(table: &'a Table, keys: &[&str]) -> Option<&'a Value> {
    let (first, rest) = keys.split_first()?;
    rest.iter().try_fold(table.get(*first)?, |value, key| value.get(key))
}

pub fn entries(value: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    value.and_then(Value::as_table).into_iter().flatten()
}

/// The items of an array. Any other value is a list of one.
pub fn items(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::Array(items)) => items,
        Some(one) => std::slice::from_ref(one),
        None => &[],
    }
}

pub fn strings(value: Option<&Value>) -> impl Iterator<Item = &str> {
    items(value).iter().filter_map(Value::as_str)
}

/// Command-line arguments, which cargo's config may write as an array or as one string.
pub fn arguments(value: Option<&Value>) -> Vec<String> {
    match value {
        Some(Value::String(line)) => line.split_whitespace().map(str::to_owned).collect(),
        list => strings(list).map(str::to_owned).collect(),
    }
}

/// The text of a value, which does not depend on quotes, line endings or the order of keys.
pub fn canonical_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.replace("\r\n", "\n"),
        Value::Array(items) => {
            format!("[{}]", Vec::from_iter(items.iter().map(canonical_text)).join(", "))
        }
        Value::Table(table) => {
            let pair = |(key, value)| format!("{key} = {}", canonical_text(value));
            let mut pairs: Vec<_> = table.iter().map(pair).collect();
            pairs.sort();
            format!("{{ {} }}", pairs.join(", "))
        }
        other => other.to_string(),
    }
}

/// The table at `keys`, which is created if something else or nothing is there.
pub fn table_at<'a>(table: &'a mut Table, keys: &[&str]) -> &'a mut Table {
    keys.iter().fold(table, |table, key| {
        let value = table.entry(*key).or_insert_with(|| Table::new().into());
        if !value.is_table() {
            *value = Table::new().into();
        }
        value.as_table_mut().expect("it was just made a table")
    })
}

/// The values of the table at `key`.
pub(super) fn values_mut<'a>(
    table: &'a mut Table,
    key: &str,
) -> impl Iterator<Item = &'a mut Value> + use<'a> {
    table.get_mut(key).and_then(Value::as_table_mut).into_iter().flatten().map(|(_, value)| value)
}
