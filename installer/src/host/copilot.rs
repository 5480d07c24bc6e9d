//! Copilot CLI runs a folder marketplace in place. For one, its `uninstall` only switches off.

use std::path::{Path, PathBuf};

use jsonc_parser::{
    ParseOptions,
    cst::{CstObjectProp, CstRootNode},
};
use serde::Deserialize;

use super::{Listing, Profile, Registry, Row, Standing, config};
use crate::{error::Result, report::HostStep};

const ROOT_VARIABLE: &str = "COPILOT_HOME";

pub static PROFILE: Profile = Profile {
    root: |cx| cx.folder(Some(ROOT_VARIABLE), ".copilot"),
    program: Some("copilot"),
    scanned: None,
    registry: Some(&Copilot),
    root_variables: &["PLUGIN_ROOT", "COPILOT_PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"],
    data_folder: |plugin, marketplace| Some(format!("plugin-data/{marketplace}/{plugin}")),
    next_step: |_| "Start a new Copilot CLI session.".into(),
    is_enabled: |_, _| None,
    enable: |listing| format!("copilot plugin enable {}", listing.id()),
};

struct Copilot;

#[derive(Deserialize)]
struct ListedPlugin {
    name: String,
    marketplace: Option<String>,
    enabled: Option<bool>,
}

#[derive(Deserialize)]
struct ListedMarketplace {
    name: String,
    source: String,
}

fn settings_file(listing: &Listing) -> PathBuf {
    listing.site.host_root.join("settings.json")
}

impl Registry for Copilot {
    fn ask(&self, listing: &Listing) -> Result<Standing> {
        let name = &listing.receipt.marketplace;
        let marketplaces: Vec<ListedMarketplace> = listing
            .program(ROOT_VARIABLE, &[&"plugin", &"marketplace", &"list", &"--json"])?
            .json()?;
        let Some(named) = marketplaces.iter().find(|marketplace| marketplace.name == *name) else {
            return Ok(Standing::default());
        };
        let plugins: Vec<ListedPlugin> =
            listing.program(ROOT_VARIABLE, &[&"plugin", &"list", &"--json"])?.json()?;
        // It also lists, as switched off, a plugin of a folder marketplace that was never installed.
        let path = settings_file(listing);
        let settings = parse(&path, config::read(&path)?.trim_start_matches('\u{feff}'))?;
        let is_installed = switch(&settings, listing).is_some();
        let rows = plugins
            .into_iter()
            .filter(|_| is_installed)
            .filter(|row| row.name == listing.site.plugin && row.marketplace.as_ref() == Some(name))
            .map(|row| Row { disabled: row.enabled == Some(false), ..Row::default() });
        let location = named.source.strip_prefix("Local: ").unwrap_or(&named.source);
        Ok(Standing { marketplace: listing.marketplace_at(Some(location)), rows: rows.collect() })
    }

    fn act(&self, listing: &Listing, step: &HostStep) -> Result<()> {
        let (id, tree, name) = (listing.id(), &listing.site.tree, &listing.receipt.marketplace);
        let program = match step {
            HostStep::AddMarketplace => {
                listing.program(ROOT_VARIABLE, &[&"plugin", &"marketplace", &"add", tree])
            }
            HostStep::Register(_) => listing.program(ROOT_VARIABLE, &[&"plugin", &"install", &id]),
            HostStep::Refresh(_) | HostStep::KeepDisabled => return Ok(()),
            HostStep::Unregister(_) => return forget(listing),
            HostStep::RemoveMarketplace => {
                listing.program(ROOT_VARIABLE, &[&"plugin", &"marketplace", &"remove", name])
            }
        };
        program?.run().map(drop)
    }

    fn records(&self, listing: &Listing) -> Vec<PathBuf> {
        vec![settings_file(listing)]
    }

    fn refresh(&self, _: &Row) -> Option<HostStep> {
        None
    }
}

/// Takes the plugin out of `enabledPlugins`, which no command of Copilot's does.
fn forget(listing: &Listing) -> Result<()> {
    let path = settings_file(listing);
    config::edit(&listing.cx.disk, &path, |text| {
        let settings = parse(&path, text)?;
        if let Some(entry) = switch(&settings, listing) {
            entry.remove();
        }
        Ok(settings.to_string())
    })
}

fn parse(path: &Path, text: &str) -> Result<CstRootNode> {
    CstRootNode::parse(text, &ParseOptions::default()).map_err(|error| config::damaged(path, error))
}

fn switch(settings: &CstRootNode, listing: &Listing) -> Option<CstObjectProp> {
    settings.object_value()?.object_value("enabledPlugins")?.get(&listing.id())
}
