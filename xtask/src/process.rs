//! Runs other programs, and says where their work goes.

use std::{
    env, io,
    path::{self, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use testkit::workspace_root;

/// Runs a program to its end. What it prints goes to stderr.
pub fn run(command: &mut Command) -> Result<()> {
    read(command.stdout(io::stderr())).map(drop)
}

/// Runs a program to its end and returns its stdout.
pub fn read(command: &mut Command) -> Result<String> {
    let shown = show(command);
    let output = command.stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot start `{shown}`; is it installed?"))?;
    ensure!(output.status.success(), "`{shown}` failed ({})", output.status);
    Ok(String::from_utf8(output.stdout)?.trim_end().to_owned())
}

pub fn show(command: &Command) -> String {
    let words = [command.get_program()].into_iter().chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// The folder that `variable` names, or else `target/NAME`.
pub fn tool_folder(variable: &str, name: &str) -> Result<PathBuf> {
    let named = env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    Ok(path::absolute(named.unwrap_or_else(|| workspace_root().join("target").join(name)))?)
}
