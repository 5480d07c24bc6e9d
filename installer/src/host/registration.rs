//! Registering and unregistering, the same for every host: ask, act where needed, ask again.

use std::fs;

use gbot_bundle::{Digest, Hasher};

use super::{Listing, Marketplace, Registry, Row, Standing};
use crate::{
    error::{self, Code, Error, Result},
    receipt::Scope,
    report::HostStep,
    saved::{self, Save},
};

/// A host that has no records yet need not be started to say so.
pub fn ask(registry: &dyn Registry, listing: &Listing) -> Result<Standing> {
    let has_records = registry.records(listing).iter().any(|path| path.exists());
    if has_records { registry.ask(listing) } else { Ok(Standing::default()) }
}

/// The steps that leave the host with `scopes` registered and, if `is_stale`, with our new files.
pub fn steps_to_register(
    registry: &dyn Registry,
    listing: &Listing,
    standing: &Standing,
    scopes: &[Scope],
    is_stale: bool,
) -> Result<Vec<HostStep>> {
    let mut steps = match &standing.marketplace {
        // The user took it out of the host, and only an install puts it back.
        Marketplace::Absent if scopes.is_empty() && standing.rows.is_empty() => {
            return Ok(Vec::new());
        }
        Marketplace::Absent => vec![HostStep::AddMarketplace],
        Marketplace::Ours => Vec::new(),
        Marketplace::Elsewhere(place) => return Err(registered_elsewhere(listing, place)),
    };
    let is_stale = is_stale || !steps.is_empty();
    let due = standing.rows.iter().filter(|row| is_stale || !row.errors.is_empty());
    steps.extend(due.filter(|row| is_reachable(row)).filter_map(|row| registry.refresh(row)));
    let was_disabled = listing.receipt.pending.as_ref().is_some_and(|run| run.keep_disabled);
    let is_disabled = standing.rows.iter().any(|row| row.disabled);
    let keep_disabled =
        was_disabled || is_disabled && registry.refresh_enables() && !steps.is_empty();
    let absent = scopes.iter().filter(|&scope| standing.rows.iter().all(|row| row.scope != *scope));
    steps.extend(absent.cloned().map(HostStep::Register));
    steps.extend(keep_disabled.then_some(HostStep::KeepDisabled));
    Ok(steps)
}

pub fn registered_elsewhere(listing: &Listing, place: &str) -> Error {
    let (host, name) = (listing.site.host, &listing.receipt.marketplace);
    let hint = match listing.site.profile().scanned {
        Some(_) => "move that folder away, then install again".to_owned(),
        None => format!("keep using that one, or remove it in {host} and install again"),
    };
    let message = format!("{host} already has the marketplace {name}, from {place}");
    Error::new(Code::RegisteredElsewhere, message).hint(hint)
}

/// Runs the steps, and believes the host's list rather than its exit status.
pub fn register(registry: &dyn Registry, listing: &Listing, steps: &[HostStep]) -> Result<()> {
    if steps.is_empty() {
        return Ok(());
    }
    let acted = steps.iter().try_for_each(|step| registry.act(listing, step));
    if acted.is_err() && steps.contains(&HostStep::KeepDisabled) {
        registry.act(listing, &HostStep::KeepDisabled)?;
    }
    acted?;
    let standing = registry.ask(listing)?;
    let (host, id) = (listing.site.host, listing.id());
    let rows = || standing.rows.iter();
    let is_unmet = |step: &HostStep| match step {
        HostStep::Register(scope) => rows().all(|row| row.scope != *scope),
        _ => false,
    };
    if standing.marketplace != Marketplace::Ours || steps.iter().any(is_unmet) {
        let message = format!("{host} reported success but does not list {id}");
        return Err(Error::new(Code::HostFailed, message));
    }
    let errors: Vec<_> =
        rows().filter(|row| is_reachable(row)).flat_map(|row| &row.errors).collect();
    if !errors.is_empty() {
        let message = format!("{host} cannot load {id}:{}", error::lines(errors));
        return Err(Error::new(Code::LoadFailed, message));
    }
    Ok(())
}

/// The steps that take `scope` away, and the scopes that then still need the copy.
///
/// `has_data` keeps even a deleted project's scope: the host erases data along with such a scope.
pub fn steps_to_unregister(
    standing: &Standing,
    scope: &Scope,
    has_data: bool,
) -> (Vec<HostStep>, Vec<Scope>) {
    if matches!(standing.marketplace, Marketplace::Elsewhere(_)) {
        return (Vec::new(), Vec::new());
    }
    let rows = standing.rows.iter().filter(|row| has_data || is_reachable(row));
    let (going, staying): (Vec<_>, Vec<_>) =
        rows.partition(|row| row.scope == *scope && is_reachable(row));
    let mut steps: Vec<_> =
        going.iter().map(|row| HostStep::Unregister(row.scope.clone())).collect();
    if staying.is_empty() && standing.marketplace == Marketplace::Ours {
        steps.push(HostStep::RemoveMarketplace);
    }
    (steps, staying.into_iter().map(|row| row.scope.clone()).collect())
}

pub fn unregister(registry: &dyn Registry, listing: &Listing, steps: &[HostStep]) -> Result<()> {
    if steps.is_empty() {
        return Ok(());
    }
    // Not past a failure: a marketplace removed under an installed plugin takes its data along.
    steps.iter().try_for_each(|step| registry.act(listing, step))?;
    let standing = registry.ask(listing)?;
    let is_unmet = |step: &HostStep| match step {
        HostStep::Unregister(scope) => standing.rows.iter().any(|row| row.scope == *scope),
        _ => standing.marketplace == Marketplace::Ours,
    };
    if steps.iter().any(is_unmet) {
        let message =
            format!("{} reported success but still lists {}", listing.site.host, listing.id());
        return Err(Error::new(Code::HostFailed, message));
    }
    Ok(())
}

/// The user's files that `steps` would make the host wipe.
pub fn endangered(
    registry: &dyn Registry,
    listing: &Listing,
    steps: &[HostStep],
) -> Result<Vec<Save>> {
    let mut saves = Vec::new();
    if steps.iter().any(|step| matches!(step, HostStep::Refresh(_) | HostStep::Unregister(_))) {
        for copy in registry.own_copies(listing)? {
            let is_generated = |path: &str| registry.is_generated(path);
            saves.extend(saved::strays_in_host_copy(
                listing.site,
                listing.receipt,
                &copy,
                is_generated,
            )?);
        }
    }
    Ok(saves)
}

/// While this digest stays the same, so does the host's answer, and it need not be started.
pub fn digest_of_records(registry: &dyn Registry, listing: &Listing, scopes: &[Scope]) -> Digest {
    let mut hasher = Hasher::default();
    hasher.update(format!("{scopes:?}").as_bytes());
    for path in registry.records(listing) {
        let bytes = fs::read(&path).map_err(|error| error.kind().to_string().into_bytes());
        hasher.update(&Digest::of(&bytes.unwrap_or_else(|kind| kind)).0);
    }
    hasher.finish()
}

/// A scope can be changed only from inside its project.
fn is_reachable(row: &Row) -> bool {
    row.scope.project().is_none_or(std::path::Path::is_dir)
}
