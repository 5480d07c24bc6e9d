//! Turns the hosts, plugins, scope and mode on a command line into sites.

use gbot_install::{Code, Context, Error, HOSTS, Host, Mode, Result, Scope, Site};

use super::args::{HostName, Place, ScopeName};

/// The hosts by name, and for `all` those on this machine.
pub fn hosts_to_install(cx: &Context, names: &[HostName]) -> Result<Vec<Host>> {
    if names.is_empty() {
        return Err(no_host());
    }
    let is_found =
        |host| names.contains(&HostName::All) && gbot_install::require_host(cx, host).is_ok();
    let hosts: Vec<_> =
        HOSTS.into_iter().filter(|&host| is_named(names, host) || is_found(host)).collect();
    if hosts.is_empty() {
        return Err(Error::new(Code::HostMissing, "no host was found on this machine")
            .hint("put claude, codex, gemini or copilot on PATH, or start Cursor once"));
    }
    Ok(hosts)
}

pub fn no_host() -> Error {
    Error::new(Code::Usage, "no host is named")
        .hint("give claude, codex, cursor, gemini, copilot or all")
}

pub fn is_named(names: &[HostName], host: Host) -> bool {
    names.iter().any(|name| name.host() == Some(host))
}

/// The sites that have a receipt. No hosts, no plugins and `*` each stand for all.
pub fn installed(cx: &Context, names: &[HostName], plugins: &[String]) -> Result<Vec<Site>> {
    let is_every_host = names.is_empty() || names.contains(&HostName::All);
    let is_picked =
        |site: &Site| plugins.is_empty() || plugins.iter().any(|p| p == "*" || *p == site.plugin);
    let mut sites = Vec::new();
    for host in HOSTS.into_iter().filter(|&host| is_every_host || is_named(names, host)) {
        sites.extend(Site::all(cx, host)?.into_iter().filter(is_picked));
    }
    Ok(sites)
}

/// As [`installed`], and each plugin's site on a host that is named, receipt or not.
pub fn installed_or_named(
    cx: &Context,
    names: &[HostName],
    plugins: &[String],
    mode: Option<Mode>,
) -> Result<Vec<Site>> {
    let mut sites = installed(cx, names, plugins)?;
    sites.retain(|site| mode_for(site.host, mode).is_none_or(|mode| mode == site.mode));
    for host in HOSTS.into_iter().filter(|&host| is_named(names, host)) {
        for plugin in plugins.iter().filter(|plugin| *plugin != "*") {
            if !sites.iter().any(|site| site.host == host && site.plugin == *plugin) {
                sites.push(Site::new(cx, host, plugin, mode_for(host, mode))?);
            }
        }
    }
    sites.sort_by_key(|site| site.host);
    Ok(sites)
}

pub fn mode_for(host: Host, mode: Option<Mode>) -> Option<Mode> {
    mode.filter(|_| host == Host::Cursor)
}

impl Place {
    /// A scope that another host lacks is refused: installing for the user instead would be wider.
    pub fn check(&self, hosts: &[Host]) -> Result<()> {
        let other = hosts.iter().find(|&&host| host != Host::Claude);
        if let (Some(ScopeName::Project | ScopeName::Local), Some(host)) = (self.scope, other) {
            return Err(Error::new(Code::Usage, format!("{host} has only the user scope"))
                .hint("name claude alone with this --scope"));
        }
        if self.mode.is_some() && !hosts.is_empty() && !hosts.contains(&Host::Cursor) {
            return Err(Error::new(Code::Usage, "only Cursor has modes").hint("leave out --mode"));
        }
        Ok(())
    }

    pub fn scope(&self, cx: &Context) -> Scope {
        match self.scope {
            None | Some(ScopeName::User) => Scope::User,
            Some(ScopeName::Project) => Scope::Project(cx.cwd.clone()),
            Some(ScopeName::Local) => Scope::Local(cx.cwd.clone()),
        }
    }
}
