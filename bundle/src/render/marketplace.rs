//! The files through which hosts find plugins.

use serde::Serialize;

use super::json_file;
use crate::{
    Host,
    tree::{Files, rel},
};

#[derive(Clone, Serialize)]
pub(crate) struct Market {
    pub name: String,
    pub description: String,
    pub owner: String,
    pub plugins: Vec<Listed>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Listed {
    pub name: String,
    pub description: Option<String>,
    pub category: Option<String>,
    pub source: String,
    #[serde(skip)]
    pub hosts: Vec<Host>,
}

impl Market {
    /// A marketplace of one plugin.
    pub fn of(name: &str, owner: Option<&str>, plugin: Listed) -> Self {
        Self {
            name: name.to_owned(),
            description: plugin.description.clone().unwrap_or_else(|| plugin.name.clone()),
            owner: owner.unwrap_or(&plugin.name).to_owned(),
            plugins: vec![plugin],
        }
    }

    /// One file for each form that some plugin's hosts read.
    pub fn files(&self) -> Files {
        let mut files = Files::new();
        let path_of = |host: &Host| host.profile().marketplace.map(|file| file.path);
        for file in Host::ALL.iter().filter_map(|host| host.profile().marketplace) {
            let mut market = self.clone();
            market.plugins.retain(|p| p.hosts.iter().any(|host| path_of(host) == Some(file.path)));
            if !market.plugins.is_empty() {
                files
                    .entry(rel(file.path))
                    .or_insert_with(|| json_file(file.template.object(&market)));
            }
        }
        files
    }
}
