//! Reading JSON from a service that leaves defaults out and changes its shapes without notice.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};
use serde_json::Value;

/// Field access for which absent, null, empty and mistyped are all the same.
pub trait Lenient {
    fn text(&self, key: &str) -> Option<&str>;
    fn string(&self, key: &str) -> String;
    /// ProtoJSON writes a 64-bit integer as a string.
    fn number(&self, key: &str) -> Option<u64>;
    fn flag(&self, key: &str) -> bool;
    fn list(&self, key: &str) -> &[Value];
    fn strings(&self, key: &str) -> Vec<String>;
    fn remove(&mut self, key: &str) -> Value;
    /// Which of `names`, numbered from 1, an enum field holds, by full name or by number.
    fn variant(&self, key: &str, prefix: &str, names: &[&'static str]) -> Option<&'static str>;
}

impl Lenient for Value {
    fn text(&self, key: &str) -> Option<&str> {
        self[key].as_str().filter(|text| !text.is_empty())
    }

    fn string(&self, key: &str) -> String {
        self.text(key).unwrap_or_default().to_owned()
    }

    fn number(&self, key: &str) -> Option<u64> {
        self[key].as_u64().or_else(|| self.text(key)?.parse().ok())
    }

    fn flag(&self, key: &str) -> bool {
        !matches!(self[key], Value::Null | Value::Bool(false))
    }

    fn list(&self, key: &str) -> &[Value] {
        self[key].as_array().map_or(&[], Vec::as_slice)
    }

    fn strings(&self, key: &str) -> Vec<String> {
        self.list(key).iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    fn remove(&mut self, key: &str) -> Value {
        self.get_mut(key).map(Value::take).unwrap_or_default()
    }

    fn variant(&self, key: &str, prefix: &str, names: &[&'static str]) -> Option<&'static str> {
        if let Some(number) = self.number(key) {
            return names.get(usize::try_from(number).ok()?.checked_sub(1)?).copied();
        }
        let name = self.text(key)?.strip_prefix(prefix)?;
        names.iter().copied().find(|known| *known == name)
    }
}

/// The service is written in JavaScript, where shortening a string can leave half a surrogate
/// pair. Such a half becomes U+FFFD, so that one entry cannot make a chat unreadable.
pub fn parse(bytes: &[u8]) -> Option<Value> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").expect("it is valid")
    });
    serde_json::from_slice(bytes).ok().or_else(|| {
        let mend = |found: &Captures| found.get(1).map_or(&found[0], |_| "\u{fffd}").to_owned();
        serde_json::from_str(&ESCAPES.replace_all(&String::from_utf8_lossy(bytes), mend)).ok()
    })
}

/// Drops the null fields of a request, which is how an optional field is left out.
pub fn without_nulls(mut request: Value) -> Value {
    if let Some(fields) = request.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    request
}
