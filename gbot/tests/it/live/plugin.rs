//! All four directions, through the plugin as the installer leaves it.

use gbot_bundle::{Binary, BuildOptions};
use serde_json::json;
use testkit::{Outcome, RealHost, Script, binary, offline, workspace_root};

use super::desk::{Desk, GBOT};

#[test]
#[ignore = "needs the real hosts"]
fn codex_and_claude_ask_each_other() {
    // Built out here, where cargo may still reach its registry.
    let installer = binary("gbot-install");
    offline(|| {
        let desk = Desk::new();
        let (codex, claude) = (desk.driver(RealHost::Codex), desk.driver(RealHost::Claude));
        let target = gbot_bundle::current_target().into();
        let binaries = vec![Binary { name: "gbot".into(), target, path: GBOT.into() }];
        let (options, built) =
            (BuildOptions { binaries, ..Default::default() }, desk.home.outside("repo"));
        gbot_bundle::build(&workspace_root().join("plugin"), &built, &options).unwrap();
        let mut install = codex.beside(installer);
        Outcome::of(install.args(["codex", "claude", "--from"]).arg(built.join("artifact")))
            .success();

        let (in_codex, in_claude) = (codex.loaded(), claude.loaded());
        assert!(
            in_codex.tools.has("claude_send") && !in_codex.tools.has("codex_send"),
            "{in_codex:?}"
        );
        assert!(in_claude.servers.has("claude-channel") && !in_codex.servers.has("claude-channel"));
        assert!(
            in_claude.skills.has("talk-to-live-agents") && !in_claude.tools.has("claude_reply")
        );
        let with_channel = desk.driver(RealHost::Claude).env("GROK_BOT_CLAUDE_CHANNEL", "c");
        assert!(with_channel.loaded().tools.has("claude_reply"));

        let _daemon = desk.start_daemon();
        let allowed = json!({"permissions": {"allow": ["mcp__plugin_gbot_grok-bot"]}});
        let _session = desk.start_claude("review", allowed);
        let thread = desk.new_thread("--approval-policy never --sandbox danger-full-access");

        let question = Script::new().reply("Claude says 6").to_string();
        let script =
            Script::new().call("claude_send", json!({"name": "review", "message": question}));
        desk.run(&format!("codex send {thread} --wait {script}")).success().says("Claude says 6");
        assert!(desk.model.heard(&format!("gbot by Codex thread {thread}, an agent")));

        let question = Script::new().say("Codex says 7").to_string();
        let input = json!({"threadId": thread, "message": question, "wait": true});
        let script = Script::new().call("codex_send", input).reply("relayed: {result}");
        desk.run(&format!("claude send review {script}")).success().says("Codex says 7");
        assert!(desk.model.heard("gbot by Claude Code session \"review\", an agent"));
    });
}

#[test]
fn each_command_in_the_skill_is_well_formed() {
    let skill = include_str!("../../../../plugin/skills/talk-to-live-agents/SKILL.md");
    let (desk, lines) = (Desk::new(), skill.lines().filter_map(|line| line.strip_prefix("gbot ")));
    let exits = Vec::from_iter(lines.map(|line| desk.run(line).code));
    // With no agent running, only the list of sessions can succeed. Bad usage would be 2.
    assert_eq!(exits, [1, 1, 0, 1].map(Some));
}
