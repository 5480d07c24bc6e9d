//! Eight runs at once in one home.

use std::process::Stdio;

use testkit::Outcome;

use crate::user::{PURGE, SKILL, User, skill};

const ROUNDS: usize = 50;

fn race(names: [&str; 8]) {
    let user = User::new();
    let before = user.tree();
    for (at, name) in names.iter().enumerate() {
        user.release_as(name, &format!("1.0.{at}"));
        Outcome::of(user.command("cp").args(["-R", name, &format!("source-{at}")])).success();
    }
    for round in 0..ROUNDS {
        let start = |(at, name): (usize, &&str)| {
            let line = match (round + at * (1 + round % 3)) % 4 {
                0 => format!("uninstall cursor gemini --plugin {name} {PURGE}"),
                _ => format!("cursor gemini --from source-{at} --replace"),
            };
            user.installer(&line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
        };
        for child in Vec::from_iter(names.iter().enumerate().map(start)) {
            Outcome::from(child.wait_with_output().unwrap()).success();
        }
        let document = user.run("doctor --json").success().json();
        let installs = document["results"].as_array().unwrap();
        for install in installs {
            assert_eq!(install["findings"], serde_json::json!([]), "round {round}");
            let file = format!("{}/{SKILL}", install["path"].as_str().unwrap());
            assert_eq!(user.read(file), skill(install["version"].as_str().unwrap()));
        }
        let home = user.tree();
        assert_eq!(home.keys().filter(|path| path.ends_with("SKILL.md")).count(), installs.len());
        assert!(
            !home.keys().any(|path| path.ends_with(".lock") || path.ends_with("stage")),
            "{:#?}",
            home.keys()
        );
    }
    user.run(&format!("uninstall --plugin '*' {PURGE}")).success();
    assert_eq!(user.tree(), before);
}

#[test]
fn on_the_same_plugin() {
    race(["demo"; 8]);
}

#[test]
fn on_different_plugins() {
    race(["a", "b", "c", "d", "e", "f", "g", "h"]);
}
