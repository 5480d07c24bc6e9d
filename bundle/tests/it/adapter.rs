//! The generated hook adapter, fed what each host sends.

use std::fs::File;

use gbot_bundle::Host;
use serde_json::{Value, json};
use testkit::Outcome;

use crate::support::{Folder, Look};

pub struct Exchange {
    /// What the hook read, once for each time that it ran.
    pub inputs: Vec<Value>,
    pub reply: Value,
}

/// Runs a hook with `script` as its command, as `host` would for `input`.
pub fn exchange(host: Host, event: &str, matcher: &str, script: &str, input: &Value) -> Exchange {
    let command = toml::Value::from(format!("cat >> \"$HOME/inputs\"; {script}"));
    let folder = Folder::source(&format!(
        "[[hooks]]\nevent = '{event}'\nmatcher = '{matcher}'\ncommand = {command}"
    ));
    let copy = folder.copy(host);
    copy.write_to(&folder.0.join("copy"));
    let adapter = copy.files.keys().find(|path| path.ends_with("hook.sh")).unwrap();
    folder.0.write("inputs", "");
    let stdin = File::open(folder.0.write("stdin", format!("{input:#}"))).unwrap();
    let mut shell = folder.0.command("sh");
    let outcome = Outcome::of(shell.arg(folder.0.join("copy").join(adapter)).arg("1").stdin(stdin));
    let inputs = folder.0.read("inputs");
    let inputs = inputs.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    Exchange { inputs, reply: outcome.success().json() }
}

fn answer(output: Value) -> String {
    format!("echo '{}'", json!({"hookSpecificOutput": output}))
}

#[test]
fn every_way_of_denying_reaches_every_host() {
    let ways = [
        "echo no >&2; exit 2".to_owned(),
        answer(json!({"permissionDecision": "deny", "permissionDecisionReason": "no"})),
        r#"printf '{\n  "decision" : "block",\n  "reason": "no"\n}'"#.to_owned(),
        r#"echo '{"continue": false, "stopReason": "no"}'"#.to_owned(),
    ];
    for (host, shell, decision, reason) in [
        (
            Host::Codex,
            "Bash",
            "/hookSpecificOutput/permissionDecision",
            "/hookSpecificOutput/permissionDecisionReason",
        ),
        (Host::Gemini, "run_shell_command", "/decision", "/reason"),
        (Host::Copilot, "Bash", "/permissionDecision", "/permissionDecisionReason"),
        (Host::Cursor, "Shell", "/permission", "/agent_message"),
    ] {
        let input = json!({"tool_name": shell, "tool_input": {"command": "rm x"}});
        for script in &ways {
            let Exchange { inputs, reply } = exchange(host, "PreToolUse", "Bash", script, &input);
            assert_eq!(
                inputs,
                [
                    json!({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "rm x"}})
                ]
            );
            assert_eq!(
                (reply.pointer(decision), reply.pointer(reason)),
                (Some(&json!("deny")), Some(&json!("no"))),
                "{host} {script}"
            );
        }
        let asked = exchange(
            host,
            "PreToolUse",
            "Bash",
            &answer(json!({"permissionDecision": "ask"})),
            &input,
        );
        assert_eq!(
            asked.reply.pointer(decision).unwrap(),
            if host == Host::Copilot { "ask" } else { "deny" }
        );
        for harmless in ["true", "echo text", "echo oops >&2; exit 127"] {
            assert_eq!(exchange(host, "PreToolUse", "Bash", harmless, &input).reply, json!({}));
        }
    }
}

#[test]
fn plain_output_becomes_context() {
    for (host, pointer) in [
        (Host::Codex, "/hookSpecificOutput/additionalContext"),
        (Host::Gemini, "/hookSpecificOutput/additionalContext"),
        (Host::Copilot, "/additionalContext"),
        (Host::Cursor, "/additional_context"),
    ] {
        let script = r#"printf '%s\t\n' '"a\é"' b"#;
        let reply =
            exchange(host, "SessionStart", "startup", script, &json!({"source": "new"})).reply;
        assert_eq!(reply.pointer(pointer).unwrap(), "\"a\\é\"\t\nb\t");
        assert!(
            exchange(host, "SessionStart", "startup", script, &json!({"source": "resume"}))
                .inputs
                .is_empty()
        );
    }
}

#[test]
fn file_tools_get_claude_codes_arguments_and_the_project_as_their_folder() {
    let input = json!({"cwd": "/usr", "tool_name": "Write", "tool_input": {"path": "a.txt", "file_text": "x"}});
    let found = exchange(Host::Copilot, "PreToolUse", "Write", "pwd >&2; exit 2", &input);
    assert_eq!(found.inputs[0]["tool_input"], json!({"file_path": "/usr/a.txt", "content": "x"}));
    assert_eq!(found.reply["permissionDecisionReason"], "/usr");

    let rewritten = exchange(
        Host::Copilot,
        "PreToolUse",
        "Write",
        &answer(json!({"updatedInput": {"content": "y"}})),
        &input,
    );
    assert_eq!(rewritten.reply["permissionDecision"], "deny");
}

#[test]
fn a_patch_reaches_the_hook_as_one_call_for_each_file() {
    let patch = "*** Begin Patch\n*** Add File: a b.txt\n+one\\n\"\n*** Update File: /c\n@@\n same\n-old\n+new\n*** End Patch";
    let input =
        json!({"cwd": "/usr", "tool_name": "apply_patch", "tool_input": {"command": patch}});
    let calls = |matcher| {
        let inputs = exchange(Host::Codex, "PreToolUse", matcher, "true", &input).inputs;
        Vec::from_iter(inputs.iter().map(|input| json!([input["tool_name"], input["tool_input"]])))
    };
    let write = json!(["Write", {"file_path": "/usr/a b.txt", "content": "one\\n\"\n"}]);
    let edit = json!(["Edit", {"file_path": "/c", "old_string": "same\nold\n", "new_string": "same\nnew\n"}]);
    assert_eq!(calls("Edit|Write"), [write.clone(), edit]);
    assert_eq!(calls("Write"), [write]);
}

#[test]
#[ignore = "needs shellcheck"]
fn the_generated_scripts_pass_shellcheck() {
    let rest = "bin.tool.prebuilt.a-b-c = 'tool'\nsettings.key = {}\n[[hooks]]\nevent = 'Stop'\ncommand = 'echo $A'";
    let folder = Folder::source(rest).with("tool", "");
    folder.build("").success();
    let scripts = ["bin/tool", ".codex-plugin/hook.sh"].map(|path| folder.built(path));
    Outcome::of(folder.0.command("shellcheck").args(scripts)).success();
}
