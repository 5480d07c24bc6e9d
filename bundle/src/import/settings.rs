//! User settings, from each host's form.

use serde_json::Value;

use super::{Reader, take};
use crate::{
    Host,
    spec::{Object, Raw, Setting},
};

impl Reader<'_> {
    pub(super) fn settings(&mut self, host: Host, manifest: &mut Object) {
        let mut required: Vec<String> = Vec::new();
        let entries: Vec<(String, Value)> = match host {
            Host::Claude => {
                Vec::from_iter(take::<Object>(manifest, "userConfig").unwrap_or_default())
            }
            Host::Cursor => {
                let Some(Value::Object(schema)) = manifest.get_mut("variables") else { return };
                required = take(schema, "required").unwrap_or_default();
                let properties: Object = take(schema, "properties").unwrap_or_default();
                if schema.keys().all(|key| key == "type") {
                    manifest.shift_remove("variables");
                }
                properties.into_iter().collect()
            }
            Host::Gemini => {
                let keyed = |mut entry: Object| {
                    let title = entry.shift_remove("name");
                    entry.extend(title.map(|title| ("title".into(), title)));
                    Some((take(&mut entry, "envVar")?, entry.into()))
                };
                let entries: Vec<Object> = take(manifest, "settings").unwrap_or_default();
                entries.into_iter().filter_map(keyed).collect()
            }
            Host::Codex | Host::Copilot | Host::Portable => return,
        };
        for (key, entry) in entries {
            let Value::Object(mut entry) = entry else { continue };
            entry.retain(|key, value| (key.as_str(), value.as_str()) != ("type", Some("string")));
            let mut setting = Setting {
                title: take(&mut entry, "title"),
                description: take(&mut entry, "description"),
                secret: take(&mut entry, "sensitive")
                    .unwrap_or_else(|| host == Host::Cursor && looks_secret(&key)),
                required: take(&mut entry, "required").unwrap_or(required.contains(&key)),
                default: take(&mut entry, "default"),
                ..Setting::default()
            };
            let plain =
                entry.get("default").filter(|value| value.is_number() || value.is_boolean());
            setting.default = setting.default.or(plain.map(Value::to_string));
            if host == Host::Gemini && crate::vars::setting_variable(&key) != key {
                entry.insert("envVar".into(), key.clone().into());
            }
            setting.host.extend((!entry.is_empty()).then_some((host, Raw(entry))));
            self.source.spec.settings.insert(key, setting);
        }
    }
}

/// Cursor's variables do not say which are secret.
fn looks_secret(key: &str) -> bool {
    ["TOKEN", "SECRET", "KEY", "PASSWORD"].iter().any(|word| key.to_uppercase().contains(word))
}
