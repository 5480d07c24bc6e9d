//! Claude Code runs a folder marketplace in place, and has scopes.

use std::{ffi::OsStr, path::PathBuf, thread};

use serde::Deserialize;
use serde_json::Value;

use super::{Listing, Profile, Registry, Row, Standing};
use crate::{error::Result, paths, program::Program, receipt::Scope, report::HostStep};

const ROOT_VARIABLE: &str = "CLAUDE_CONFIG_DIR";

pub static PROFILE: Profile = Profile {
    root: |cx| cx.folder(Some(ROOT_VARIABLE), ".claude"),
    program: Some("claude"),
    scanned: None,
    registry: Some(&Claude),
    root_variables: &["CLAUDE_PLUGIN_ROOT"],
    data_folder: |plugin, marketplace| {
        let is_replaced = |c: char| !c.is_ascii_alphanumeric() && c != '_';
        Some(format!(
            "plugins/data/{}",
            format!("{plugin}-{marketplace}").replace(is_replaced, "-")
        ))
    },
    next_step: |_| "Start a new Claude Code session, or run /reload-plugins in one.".into(),
    is_enabled: |_, _| None,
    enable: |listing| format!("claude plugin enable {}", listing.id()),
};

struct Claude;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ListedPlugin {
    id: String,
    #[serde(default)]
    scope: String,
    enabled: Option<bool>,
    project_path: Option<PathBuf>,
    #[serde(default)]
    errors: Vec<Value>,
}

#[derive(Deserialize)]
struct ListedMarketplace {
    name: String,
    path: Option<String>,
    repo: Option<String>,
    url: Option<String>,
}

fn plugin(listing: &Listing, args: &[&dyn AsRef<OsStr>]) -> Result<Program> {
    let (first, last): (&dyn AsRef<OsStr>, &dyn AsRef<OsStr>) = (&"plugin", &"--json");
    listing.program(ROOT_VARIABLE, &[&[first], args, &[last]].concat())
}

impl Registry for Claude {
    fn ask(&self, listing: &Listing) -> Result<Standing> {
        let list_marketplaces = plugin(listing, &[&"marketplace", &"list"])?;
        let (marketplaces, plugins) = thread::scope(|threads| {
            let marketplaces = threads.spawn(|| list_marketplaces.json::<Vec<ListedMarketplace>>());
            let plugins = plugin(listing, &[&"list"]).and_then(Program::json::<Vec<ListedPlugin>>);
            (marketplaces.join().expect("listing does not panic"), plugins)
        });
        let named = marketplaces?.into_iter().find(|m| m.name == listing.receipt.marketplace);
        let location = named.map(|m| m.path.or(m.repo).or(m.url).unwrap_or("another place".into()));
        let id = listing.id();
        let rows = plugins?.into_iter().filter(|plugin| plugin.id == id).map(row).collect();
        Ok(Standing { marketplace: listing.marketplace_at(location.as_deref()), rows })
    }

    fn act(&self, listing: &Listing, step: &HostStep) -> Result<()> {
        let id = listing.id();
        let scoped = |verb: &str, scope: &Scope| {
            let mut program = plugin(listing, &[&verb, &id, &"--scope", &scope.id()])?;
            if let Some(project) = scope.project() {
                program.command.current_dir(project);
            }
            Result::<_>::Ok(program)
        };
        let program = match step {
            // At user scope always: the path belongs to this machine, not in a project's settings.
            HostStep::AddMarketplace => {
                plugin(listing, &[&"marketplace", &"add", &listing.site.tree])?
            }
            HostStep::Register(scope) => scoped("install", scope)?,
            HostStep::Refresh(scope) => scoped("update", scope)?,
            HostStep::KeepDisabled => return Ok(()),
            HostStep::Unregister(scope) => {
                let mut program = scoped("uninstall", scope)?;
                program.command.arg("--keep-data");
                program
            }
            HostStep::RemoveMarketplace => {
                plugin(listing, &[&"marketplace", &"remove", &listing.receipt.marketplace])?
            }
        };
        program.run().map(drop)
    }

    fn records(&self, listing: &Listing) -> Vec<PathBuf> {
        ["settings.json", "plugins/known_marketplaces.json", "plugins/installed_plugins.json"]
            .map(|file| listing.site.host_root.join(file))
            .into()
    }
}

fn row(plugin: ListedPlugin) -> Row {
    let scope = match (&*plugin.scope, plugin.project_path.map(|path| paths::real(&path))) {
        ("project", Some(project)) => Scope::Project(project),
        ("local", Some(project)) => Scope::Local(project),
        _ => Scope::User,
    };
    let text = |error: Value| error.as_str().map_or_else(|| error.to_string(), str::to_owned);
    Row {
        // A project's switch can be read only from inside it.
        disabled: scope == Scope::User && plugin.enabled == Some(false),
        errors: plugin.errors.into_iter().map(text).collect(),
        scope,
    }
}
