//! `${...}` references in commands, arguments and URLs.

use std::borrow::Cow;

pub(crate) const ROOT: &str = "${PLUGIN_ROOT}";
pub(crate) const CLAUDE_ROOT: &str = "${CLAUDE_PLUGIN_ROOT}";
pub(crate) const CLAUDE_DATA: &str = "${CLAUDE_PLUGIN_DATA}";

const ROOT_NAMES: [&str; 5] = [
    "PLUGIN_ROOT",
    "CLAUDE_PLUGIN_ROOT",
    "CURSOR_PLUGIN_ROOT",
    "COPILOT_PLUGIN_ROOT",
    "extensionPath",
];

/// Part of a text, with every host's spelling of a reference read as the same thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    Root,
    Data,
    Project,
    Setting(&'a str),
    Env { name: &'a str, default: Option<&'a str> },
}

/// Splits `text` into pieces, each with its own spelling.
pub(crate) fn pieces(mut text: &str) -> impl Iterator<Item = (Piece<'_>, &str)> {
    std::iter::from_fn(move || {
        let next = text.match_indices("${").find_map(|(at, _)| {
            let inner = &text[at + 2..];
            let end = inner.find(['}', '$'])?;
            let piece = reference(&inner[..end]).filter(|_| inner[end..].starts_with('}'))?;
            Some((at, piece, end + 3))
        });
        let (piece, length) = match next {
            Some((0, piece, length)) => (piece, length),
            Some((at, ..)) => (Piece::Text(&text[..at]), at),
            None if text.is_empty() => return None,
            None => (Piece::Text(text), text.len()),
        };
        let spelling;
        (spelling, text) = text.split_at(length);
        Some((piece, spelling))
    })
}

fn reference(inner: &str) -> Option<Piece<'_>> {
    if let Some(key) = inner.strip_prefix("settings.").or(inner.strip_prefix("user_config.")) {
        return Some(Piece::Setting(key));
    }
    let (name, default) = inner.split_once(":-").map_or((inner, None), |(n, d)| (n, Some(d)));
    Some(match name.strip_prefix("env:").unwrap_or(name) {
        "/" | "pathSeparator" => Piece::Text("/"),
        name if ROOT_NAMES.contains(&name) => Piece::Root,
        "PLUGIN_DATA" | "CLAUDE_PLUGIN_DATA" => Piece::Data,
        "PROJECT_DIR" | "CLAUDE_PROJECT_DIR" | "workspacePath" | "workspaceFolder" => {
            Piece::Project
        }
        name if is_variable(name) => Piece::Env { name, default },
        _ => return None,
    })
}

pub(crate) fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Replaces each piece for which `spell` has a spelling.
pub(crate) fn respell(text: &str, mut spell: impl FnMut(Piece) -> Option<String>) -> String {
    pieces(text).map(|(piece, as_is)| spell(piece).map_or(Cow::from(as_is), Cow::from)).collect()
}

/// The spelling that `plugin.toml` uses.
pub(crate) fn neutral(piece: Piece) -> String {
    match piece {
        Piece::Text(text) => text.to_owned(),
        Piece::Root => ROOT.to_owned(),
        Piece::Data => "${PLUGIN_DATA}".to_owned(),
        Piece::Project => "${PROJECT_DIR}".to_owned(),
        Piece::Setting(key) => format!("${{settings.{key}}}"),
        Piece::Env { name, default } => variable(name, default),
    }
}

pub(crate) fn variable(name: &str, default: Option<&str>) -> String {
    match default {
        Some(default) => format!("${{{name}:-{default}}}"),
        None => format!("${{{name}}}"),
    }
}

/// The environment variable that carries a setting on hosts that store none.
pub(crate) fn setting_variable(key: &str) -> String {
    let name = key.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if is_variable(&name) { name } else { format!("_{name}") }
}

/// One shell word that stands for `text`.
pub(crate) fn shell_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// A shell command in Claude Code's spelling, with each folder quoted so that it may hold spaces.
pub(crate) fn shell_command(command: &str) -> String {
    let command = with_braces(command);
    let mut quoting = Quoting::default();
    let mut out = String::new();
    for (piece, as_is) in pieces(&command) {
        let reference = match piece {
            Piece::Root => CLAUDE_ROOT.to_owned(),
            Piece::Data => CLAUDE_DATA.to_owned(),
            Piece::Project => "${CLAUDE_PROJECT_DIR}".to_owned(),
            Piece::Setting(key) => format!("${{CLAUDE_PLUGIN_OPTION_{}}}", setting_variable(key)),
            Piece::Text(text) => {
                quoting.read(text);
                out.push_str(text);
                continue;
            }
            Piece::Env { .. } => {
                out.push_str(as_is);
                continue;
            }
        };
        out.push_str(&match quoting.open.last() {
            Some('"') => reference,
            Some('\'') => format!("'\"{reference}\"'"),
            _ => format!("\"{reference}\""),
        });
    }
    out
}

/// `$CLAUDE_PLUGIN_ROOT/x` as `${CLAUDE_PLUGIN_ROOT}/x`.
fn with_braces(command: &str) -> String {
    if command.contains("PLUGIN_ROOT=") {
        return command.to_owned();
    }
    ROOT_NAMES.iter().fold(command.to_owned(), |command, name| {
        command.replace(&format!("${name}/"), &format!("${{{name}}}/"))
    })
}

/// The quotes and `$(` that are open at some point of a shell command.
#[derive(Default)]
struct Quoting {
    open: Vec<char>,
}

impl Quoting {
    fn read(&mut self, text: &str) {
        let mut chars = text.chars().peekable();
        while let Some(c) = chars.next() {
            match (self.open.last(), c) {
                (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') => drop(self.open.pop()),
                (Some('\''), _) => {}
                (_, '\\') => drop(chars.next()),
                (_, '$') if chars.next_if_eq(&'(').is_some() => self.open.push('('),
                (Some('"'), _) => {}
                (_, '\'' | '"' | '(') => self.open.push(c),
                _ => {}
            }
        }
    }
}

/// The path below the plugin's root that `word` names, if it names one outright.
pub(crate) fn path_in_plugin(word: &str) -> Option<String> {
    let mut pieces = pieces(word);
    (pieces.next()?.0 == Piece::Root).then_some(())?;
    let literal = |(piece, _)| if let Piece::Text(text) = piece { Some(text) } else { None };
    let path = pieces.map(literal).collect::<Option<String>>()?;
    let path = path.strip_prefix('/')?.trim_end_matches([';', ')']);
    (!path.contains(['*', '?', '$'])).then(|| crate::tree::normalize(path).unwrap_or(path.into()))
}

/// The plugin's files that a shell command names, each with whether it is run directly.
pub(crate) fn files_named(command: &str) -> Vec<(String, bool)> {
    let words = shlex::split(&with_braces(command)).unwrap_or_default();
    let mut files = Vec::new();
    let (mut starts_command, mut is_output) = (true, false);
    for word in &words {
        files
            .extend(path_in_plugin(word).filter(|_| !is_output).map(|path| (path, starts_command)));
        let assigns = word.split_once('=').is_some_and(|(name, _)| is_variable(name));
        is_output = word.ends_with('>');
        starts_command = (starts_command && assigns)
            || word.ends_with(';')
            || ["&&", "||", "|", "exec", "then"].contains(&word.as_str());
    }
    files
}
