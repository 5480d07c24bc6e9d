use std::{collections::BTreeMap, fs, path::Path, time::SystemTime};

use testkit::{Home, Outcome, read_tree};

use crate::bundle;

#[test]
fn a_second_run_changes_nothing() {
    let repo = Home::default();
    bundle(repo.path(), &["--debug"]).success();
    let first = modified(repo.path());
    assert!(first.contains_key(".claude-plugin/marketplace.json"), "{first:#?}");
    Outcome::of(repo.command(repo.join("artifact/bin/gbot")).arg("--version"))
        .success()
        .says(env!("CARGO_PKG_VERSION"));

    bundle(repo.path(), &["--debug"]).success();
    assert_eq!(modified(repo.path()), first);
}

#[test]
fn check_shows_an_edit_as_a_diff_and_leaves_it() {
    let repo = Home::default();
    bundle(repo.path(), &["--debug"]).success();
    bundle(repo.path(), &["--check"]).success();

    let path = "artifact/.claude-plugin/plugin.json";
    let edited = repo.read(path).replace("\"gbot\"", "\"edited\"");
    repo.write(path, &edited);
    let outcome = bundle(repo.path(), &["--check"]).exits(1).says(path).to_string();
    let is_in_diff =
        |line: &str| line.trim_start().starts_with(['-', '+']) && line.contains("edited");
    assert!(outcome.lines().any(is_in_diff), "{outcome}");
    assert_eq!(repo.read(path), edited);
}

#[test]
fn check_fails_where_nothing_was_generated() {
    bundle(Home::default().path(), &["--check"]).exits(1).says("artifact");
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs a release build and readelf"]
fn the_shipped_program_is_static_and_names_no_build_path() {
    let repo = Home::default();
    bundle(repo.path(), &[]).success();
    let first = modified(repo.path());
    let name =
        first.keys().find(|path| path.contains("-linux-") && path.ends_with("/gbot")).unwrap();

    let program = repo.join(name);
    let headers =
        Outcome::of(repo.command("readelf").args(["--program-headers", "--dynamic"]).arg(&program));
    let headers = headers.success().says("LOAD").stdout;
    assert!(!headers.contains("INTERP") && !headers.contains("NEEDED"), "{headers}");
    let text = String::from_utf8_lossy(&fs::read(&program).unwrap()).into_owned();
    for path in [&format!("{}/", testkit::workspace_root().display()), "/.cargo/", "/.rustup/"] {
        assert!(!text.contains(path), "the program names {path}");
    }

    bundle(repo.path(), &[]).success();
    assert_eq!(modified(repo.path()), first);
}

/// When each file was last written.
fn modified(root: &Path) -> BTreeMap<String, SystemTime> {
    let files = read_tree(root).into_iter().filter_map(|(path, bytes)| bytes.and(Some(path)));
    files
        .map(|path| (path.clone(), root.join(path).metadata().unwrap().modified().unwrap()))
        .collect()
}
