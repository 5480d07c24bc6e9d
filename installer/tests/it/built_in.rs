//! The plugin that the program carries. The release has a binary for this platform only.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use crate::user::User;

#[test]
fn with_no_source_it_installs_gbot_whose_server_starts_with_no_launcher() {
    let user = User::new();
    let before = user.tree();
    user.run("cursor gemini").success().says("Installed gbot");
    let binaries = testkit::read_tree(&user.join(".cursor/plugins/local/gbot/bin"));
    assert_eq!(Vec::from_iter(binaries.keys()), ["gbot"]);
    assert!(binaries["gbot"].as_ref().unwrap().starts_with(b"\x7fELF"));

    let doctor = user.run("doctor --json").success().json();
    for install in doctor["results"].as_array().unwrap() {
        assert!(install["servers"][0]["tools"].as_array().unwrap().contains(&"gbot_send".into()));
        assert_eq!(install["findings"], serde_json::json!([]));
    }
    user.run("update").success().says("Unchanged gbot");
    user.uninstalls_as_planned("cursor gemini --uninstall");
    assert_eq!(user.tree(), before);
}
