//! Codex runs a copy of its own, which only `plugin add` renews. That also switches it on.

use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, Item};

use super::{Listing, Profile, Registry, Row, Standing, config};
use crate::{error::Result, paths, receipt::Scope, report::HostStep};

const ROOT_VARIABLE: &str = "CODEX_HOME";

pub static PROFILE: Profile = Profile {
    root: |cx| cx.folder(Some(ROOT_VARIABLE), ".codex"),
    program: Some("codex"),
    scanned: None,
    registry: Some(&Codex),
    root_variables: &[],
    data_folder: |plugin, marketplace| Some(format!("plugins/data/{plugin}-{marketplace}")),
    next_step: |site| {
        let has_hooks = site.tree.join(".codex-plugin/hooks.json").exists();
        let hooks = " It skips the plugin's hooks until you trust them in /hooks.";
        format!("Start a new Codex thread.{}", if has_hooks { hooks } else { "" })
    },
    is_enabled: |_, _| None,
    enable: |listing| format!("codex plugin add {}", listing.id()),
};

struct Codex;

fn config_file(listing: &Listing) -> PathBuf {
    listing.site.host_root.join("config.toml")
}

fn cache(listing: &Listing) -> PathBuf {
    let cache = listing.site.host_root.join("plugins/cache");
    cache.join(&listing.receipt.marketplace).join(&listing.site.plugin)
}

/// The message leaves out the line itself, which may hold a secret.
fn parse(path: &Path, text: &str) -> Result<DocumentMut> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or(text);
        config::damaged(
            path,
            format!("line {}: {}", before.matches('\n').count() + 1, error.message()),
        )
    })
}

impl Registry for Codex {
    /// Reads what Codex loads from. Its `plugin list` fails outright if any one marketplace's
    /// folder is gone, and omits plugins that still load.
    fn ask(&self, listing: &Listing) -> Result<Standing> {
        let path = config_file(listing);
        let config = parse(&path, &config::read(&path)?)?;
        let entry = |table: &str, key: &str| config.get(table)?.get(key);
        let location = entry("marketplaces", &listing.receipt.marketplace)
            .map(|entry| entry.get("source").and_then(Item::as_str).unwrap_or("another place"));
        let is_copied = !self.own_copies(listing)?.is_empty();
        let row = entry("plugins", &listing.id()).map(|entry| Row {
            scope: Scope::User,
            disabled: entry.get("enabled").and_then(Item::as_bool) == Some(false),
            errors: Vec::from_iter(
                (!is_copied).then(|| "its copy in Codex's cache is gone".into()),
            ),
        });
        Ok(Standing { marketplace: listing.marketplace_at(location), rows: Vec::from_iter(row) })
    }

    fn act(&self, listing: &Listing, step: &HostStep) -> Result<()> {
        let (id, tree, name) = (listing.id(), &listing.site.tree, &listing.receipt.marketplace);
        let program = match step {
            HostStep::AddMarketplace => {
                listing.program(ROOT_VARIABLE, &[&"plugin", &"marketplace", &"add", tree])
            }
            HostStep::Register(_) | HostStep::Refresh(_) => {
                listing.program(ROOT_VARIABLE, &[&"plugin", &"add", &id])
            }
            HostStep::KeepDisabled => return disable(listing),
            HostStep::Unregister(_) => listing.program(ROOT_VARIABLE, &[&"plugin", &"remove", &id]),
            HostStep::RemoveMarketplace => {
                listing.program(ROOT_VARIABLE, &[&"plugin", &"marketplace", &"remove", name])
            }
        };
        program?.run().map(drop)
    }

    fn records(&self, listing: &Listing) -> Vec<PathBuf> {
        [vec![config_file(listing)], self.own_copies(listing).unwrap_or_default()].concat()
    }

    fn own_copies(&self, listing: &Listing) -> Result<Vec<PathBuf>> {
        let cache = cache(listing);
        let versions = paths::names_in(&cache)?.into_iter().map(|version| cache.join(version));
        Ok(versions.filter(|copy| copy.is_dir()).collect())
    }

    fn is_generated(&self, path: &str) -> bool {
        path.starts_with(".codex-plugin/migrated-command-skills/") || path.contains("__pycache__/")
    }

    fn refresh_enables(&self) -> bool {
        true
    }
}

fn disable(listing: &Listing) -> Result<()> {
    let path = config_file(listing);
    config::edit(&listing.cx.disk, &path, |text| {
        let mut config = parse(&path, text)?;
        let enabled = &mut config["plugins"][&listing.id()]["enabled"];
        let comments = enabled.as_value().map(|value| value.decor().clone()).unwrap_or_default();
        let mut off = toml_edit::Value::from(false);
        *off.decor_mut() = comments;
        *enabled = Item::Value(off);
        Ok(config.to_string())
    })
}
