//! Gemini CLI loads every folder in `extensions`, so no command of its own is needed.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Profile, config};
use crate::{Context, site::Site};

pub static PROFILE: Profile = Profile {
    root: |cx| cx.folder(Some("GEMINI_CLI_HOME"), "").join(".gemini"),
    program: Some("gemini"),
    scanned: Some("extensions"),
    registry: None,
    root_variables: &["extensionPath"],
    data_folder: |_, _| None,
    next_step: |_| {
        "Restart Gemini CLI. It starts MCP servers only in a folder that you trust.".into()
    },
    is_enabled,
    enable: |listing| format!("gemini extensions enable {}", listing.site.plugin),
};

#[derive(Deserialize)]
struct Enablement {
    overrides: Vec<String>,
}

/// Rules are folders, with `*` for all below and `!` for off. The last that fits decides.
fn is_enabled(cx: &Context, site: &Site) -> Option<bool> {
    let text = config::read(&site.host_root.join("extensions/extension-enablement.json")).ok()?;
    let by_name: BTreeMap<String, Enablement> =
        serde_json::from_str(if text.is_empty() { "{}" } else { &text }).ok()?;
    let here = format!("{}/", cx.cwd.to_string_lossy().replace('\\', "/").trim_matches('/'));
    let rules = by_name.get(&site.plugin).into_iter().flat_map(|entry| &entry.overrides);
    let fits = |rule: &&String| {
        let folder = rule.trim_start_matches(['!', '/']);
        folder.strip_suffix('*').map_or(here == folder, |above| here.starts_with(above))
    };
    Some(rules.rev().find(fits).is_none_or(|rule| !rule.starts_with('!')))
}
