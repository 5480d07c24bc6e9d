//! Skills, commands, agents and rules.

use std::collections::{BTreeMap, BTreeSet};

use super::{Agent, Rendering, body::Form};
use crate::{
    Component, CopyFile, Host, Kind,
    front_matter::Markdown,
    hosts::{Commands, Context},
    plugin::{Doc, Plugin, folder_of},
    spec::admits,
    text::slug,
    tree::{self, rel},
};

/// Claude Code's front matter keys that change how a skill or command runs.
pub(crate) const SKILL_KEYS: &[&str] =
    &["allowed-tools", "disable-model-invocation", "model", "context", "agent"];

/// Bytes. Claude Code takes 10,000 characters from one hook, and writing out the root adds some.
const MAX_HOOK_CONTEXT: usize = 8_000;

/// Components' files by the kind whose folder they lie in, then by path from that folder.
#[derive(Default)]
pub(crate) struct Docs(BTreeMap<Kind, BTreeMap<String, Out>>);

#[derive(Clone, PartialEq)]
struct Out {
    file: CopyFile,
    is_rooted: bool,
    /// Made from a component of another kind.
    is_added: bool,
}

impl Docs {
    fn of(&self, kind: Kind) -> impl Iterator<Item = (&String, &Out)> {
        self.0.get(&kind).into_iter().flatten()
    }

    fn get(&self, kind: Kind, inner: &str) -> Option<&Out> {
        self.0.get(&kind)?.get(inner)
    }

    pub fn files(&self) -> impl Iterator<Item = (crate::RelPath, &CopyFile)> {
        self.0.iter().flat_map(|(kind, outs)| {
            outs.iter()
                .map(|(inner, out)| (rel(format!("{}/{inner}", folder_of(*kind))), &out.file))
        })
    }
}

/// What the conventional folders of a shared tree hold: the files of the hosts that scan them
/// whatever the manifest says.
pub(crate) fn base_docs(plugin: &Plugin) -> Docs {
    let mut base = Rendering::new(plugin, Host::Claude).docs();
    base.0.values_mut().for_each(|outs| outs.retain(|_, out| !out.is_added));
    base.0.remove(&Kind::Rule);
    base.0.extend(Rendering::new(plugin, Host::Copilot).docs().0.remove_entry(&Kind::Rule));
    base
}

/// The work on one component.
struct Job<'a> {
    doc: &'a Doc,
    row: Component,
    docs: &'a mut Docs,
    /// The kinds and names that the host will list.
    taken: &'a mut BTreeSet<(Kind, String)>,
}

impl Job<'_> {
    fn put(&mut self, kind: Kind, inner: String, text: String, is_rooted: bool) {
        let doc = self.doc;
        // An unchanged file stays unread, so that nothing needs to hash it again.
        let is_unchanged = !doc.source.cleaned && text == doc.source.text;
        let file = if is_unchanged { doc.file.clone() } else { CopyFile::generated(text) };
        let out = Out { file, is_rooted, is_added: kind != doc.kind };
        self.docs.0.entry(kind).or_default().insert(inner, out);
    }

    /// The path from the component's own folder.
    fn inner(&self) -> String {
        self.doc.path.split_once('/').map_or(&*self.doc.path, |(_, inner)| inner).to_owned()
    }

    fn claim(&mut self, kind: Kind, wanted: String) -> String {
        let stem: String = wanted.chars().take(50).collect();
        let stem = format!("{}-{}", stem.trim_end_matches('-'), self.doc.kind.id());
        let mut names =
            [wanted, stem.clone()].into_iter().chain((2..).map(|n| format!("{stem}-{n}")));
        let name = names.find(|name| self.taken.insert((kind, name.clone()))).unwrap_or_default();
        self.loads_as(kind, &name);
        name
    }

    fn loads_as(&mut self, kind: Kind, name: &str) {
        if (kind, name) != (self.doc.kind, &self.doc.name) {
            self.row.loads_as = Some((kind, name.to_owned()));
        }
    }
}

impl Rendering<'_> {
    pub(super) fn docs(&mut self) -> Docs {
        let (mut docs, mut taken) = Default::default();
        let (plugin, host) = (self.plugin, self.host);
        let profile = host.profile();
        let mut wanted: Vec<_> =
            plugin.docs.iter().filter(|doc| admits(&doc.hosts, host)).collect();
        wanted.sort_by_key(|doc| doc.kind);
        for doc in wanted {
            let row = Component::new(doc.kind, &doc.name);
            let mut job = Job { doc, row, docs: &mut docs, taken: &mut taken };
            match (doc.kind, profile.commands) {
                (Kind::Skill, _) => self.skill(&mut job),
                (Kind::Command, Commands::Markdown) => self.command(&mut job),
                (Kind::Command, Commands::Toml) => self.toml_command(&mut job),
                (Kind::Agent, _) if profile.loads.contains(&Kind::Agent) => self.agent(&mut job),
                (Kind::Rule, _) => self.rule(&mut job),
                _ => self.as_skill(&mut job),
            }
            if doc.markdown.get("hooks").is_some() && host != Host::Claude && !plugin.is_from(host)
            {
                job.row.lose("it loads, but the hooks in its front matter run only in Claude Code");
            }
            // Other components may name this one's file, which does no harm where it is not loaded.
            let is_inert = !profile.loads.contains(&doc.kind) && !doc.is_context;
            if is_inert {
                job.put(doc.kind, job.inner(), doc.markdown.to_string(), false);
            }
            self.facts.components.push(job.row);
        }
        docs
    }

    /// Whether the host wrote this form, so that the text needs no translation.
    fn is_verbatim(&self) -> bool {
        self.host != Host::Claude && self.plugin.is_from(self.host)
    }

    fn markdown(&mut self, job: &mut Job, form: Form) -> (Markdown, bool) {
        let mut markdown = job.doc.markdown.clone();
        if job.doc.hosts.is_some() {
            markdown.retain(|key| key != "hosts");
        }
        if self.is_verbatim() {
            return (markdown, false);
        }
        let body = self.body(job.doc, form, &mut job.row);
        markdown.body = body.text;
        (markdown, body.is_rooted)
    }

    fn describe_skill(&self, job: &mut Job, markdown: &mut Markdown, name: &str) {
        let mut description = job.doc.description();
        let limit = self.host.profile().description_limit;
        if let Some((end, _)) = limit.and_then(|limit| description.char_indices().nth(limit)) {
            description.truncate(end);
            job.row.translate("its description is cut to the 1,024 characters that the host takes");
        }
        markdown.set("name", name);
        markdown.set("description", description);
    }

    fn note_ignored_keys(&self, job: &mut Job) {
        let obeyed = self.host.profile().skill_keys;
        let is_set = |key: &str| job.doc.markdown.get(key).is_some_and(|value| *value != false);
        let ignored = SKILL_KEYS.iter().filter(|key| is_set(key) && !obeyed.contains(key));
        let ignored: Vec<_> = ignored.map(|key| format!("`{key}`")).collect();
        if !ignored.is_empty() && !self.is_verbatim() {
            job.row.translate(format!("the host ignores {}", ignored.join(", ")));
        }
    }

    fn skill(&mut self, job: &mut Job) {
        let (mut markdown, is_rooted) = self.markdown(job, Form::Skill);
        let stated = markdown.text("name").filter(|name| {
            self.plugin.spec.imported_from == Some(self.host) || slug(name) == *name
        });
        let name = stated.map_or_else(|| slug(&job.doc.name), str::to_owned);
        let name = job.claim(Kind::Skill, name);
        job.taken.insert((Kind::Skill, job.doc.name.clone()));
        if self.host == Host::Claude {
            // Claude Code lists a skill by its folder.
            job.row.loads_as = None;
        }
        self.describe_skill(job, &mut markdown, &name);
        self.note_ignored_keys(job);
        job.put(Kind::Skill, format!("{}/SKILL.md", job.doc.name), markdown.to_string(), is_rooted);
    }

    fn as_skill(&mut self, job: &mut Job) {
        let doc = job.doc;
        job.row.translate(match doc.kind {
            Kind::Agent => {
                "it becomes a skill, which runs in the main conversation with all its tools"
            }
            Kind::Rule => "it becomes a skill, which the model reads when the description fits",
            _ => "it becomes a skill",
        });
        let body = self.body(doc, Form::Skill, &mut job.row);
        let mut markdown = Markdown::new(body.text);
        let name = job.claim(Kind::Skill, slug(&doc.name));
        self.describe_skill(job, &mut markdown, &name);
        if let Some(globs) = doc.markdown.list("globs").or_else(|| doc.markdown.list("paths")) {
            let description = markdown.text("description").unwrap_or_default();
            let when = format!("Use when working on {}. {description}", globs.join(", "));
            markdown.set("description", when.chars().take(1024).collect::<String>());
        }
        if doc.kind == Kind::Command {
            self.note_ignored_keys(job);
            for key in self.host.profile().skill_keys.iter().chain(&["argument-hint"]) {
                doc.markdown.get(key).inspect(|value| markdown.set(key, (*value).clone()));
            }
        }
        job.put(Kind::Skill, format!("{name}/SKILL.md"), markdown.to_string(), body.is_rooted);
    }

    fn command(&mut self, job: &mut Job) {
        let (markdown, is_rooted) = self.markdown(job, Form::Command);
        self.note_ignored_keys(job);
        job.put(Kind::Command, format!("{}.md", job.doc.name), markdown.to_string(), is_rooted);
    }

    fn toml_command(&mut self, job: &mut Job) {
        let inner = format!("{}.toml", job.doc.name);
        if self.plugin.payload.contains_key(&*format!("commands/{inner}")) {
            return;
        }
        if inner.parse::<crate::RelPath>().is_err() {
            return job.row.lose("its name is too long");
        }
        job.row.translate("it becomes a TOML command");
        self.note_ignored_keys(job);
        let body = self.body(job.doc, Form::TomlCommand, &mut job.row);
        let fields = [("description", job.doc.description()), ("prompt", body.text)];
        let table = toml::Table::from_iter(fields.map(|(key, text)| (key.into(), text.into())));
        job.put(Kind::Command, inner, table.to_string(), body.is_rooted);
    }

    fn agent(&mut self, job: &mut Job) {
        let (mut markdown, is_rooted) = self.markdown(job, Form::Agent);
        let stated = markdown.text("name").map(str::to_owned);
        let mut inner = job.inner();
        if self.plugin.is_from(self.host) {
            let folder = job.doc.name.rsplit_once('/').map(|(folder, _)| format!("{folder}/"));
            stated.inspect(|name| job.loads_as(Kind::Agent, &(folder.unwrap_or_default() + name)));
        } else {
            let name = job.claim(Kind::Agent, slug(stated.as_ref().unwrap_or(&job.doc.name)));
            inner = format!("{name}.md");
            markdown.set("name", name);
            markdown.set("description", job.doc.description());
            let agent = Agent::read(job.doc, self.plugin);
            (self.host.profile().agent)(&agent, &mut markdown, &mut job.row);
        }
        job.put(Kind::Agent, inner, markdown.to_string(), is_rooted);
    }

    fn rule(&mut self, job: &mut Job) {
        let (doc, profile) = (job.doc, self.host.profile());
        let always = doc.always_applies();
        if profile.context == Context::Rules {
            let (mut markdown, is_rooted) = self.markdown(job, Form::Rule);
            if always {
                markdown.set("description", doc.description());
                markdown.set("alwaysApply", true);
            } else if let (None, Some(paths)) = (markdown.get("globs"), markdown.list("paths")) {
                markdown.set("globs", paths.join(","));
            }
            let flat = if doc.name.contains('/') || doc.name.len() > 200 {
                slug(&doc.name)
            } else {
                doc.name.clone()
            };
            let name = job.claim(Kind::Rule, flat);
            job.put(Kind::Rule, format!("{name}.mdc"), markdown.to_string(), is_rooted);
            // Copilot CLI takes only rules that always apply, have a description and are not nested.
            if always || profile.points_at.contains(&Kind::Rule) {
                return;
            }
        }
        if !always {
            return self.as_skill(job);
        }
        if profile.context == Context::Never {
            return job.row.lose("the format has no way to add text to every session");
        }
        let body = self.body(doc, Form::Rule, &mut job.row);
        if profile.context == Context::Files && doc.is_context && body.text == doc.source.text {
            return self.context_files.push(doc.path.clone());
        }
        if profile.context == Context::Hook {
            job.row.translate("a hook prints it when a session starts");
            profile
                .hooks
                .as_ref()
                .and_then(|hooks| hooks.caveat)
                .inspect(|c| job.row.translate(*c));
        } else {
            job.row.translate("it becomes a context file");
        }
        let name = job.claim(Kind::Rule, slug(&doc.name));
        job.row.loads_as = None;
        let limit = if profile.context == Context::Hook { MAX_HOOK_CONTEXT } else { usize::MAX };
        for (index, part) in body.parts(limit).into_iter().enumerate() {
            let number = if index == 0 { String::new() } else { format!(".{}", index + 1) };
            let path = rel(format!("{}/rules/{name}{number}.md", profile.folder));
            // A hook's output that begins like JSON would be read as JSON.
            let heading = if part.trim_start().starts_with(['{', '[']) { "Rule:\n" } else { "" };
            self.files.insert(path.clone(), CopyFile::generated([heading, &part].concat()));
            self.facts.rooted.extend(body.is_rooted.then(|| path.clone()));
            self.context_files.push(path);
        }
    }

    /// Puts one kind's files in place, and returns the folders for the manifest to name.
    ///
    /// In a shared tree, a host that needs other text than `base` has gets a folder of its own,
    /// at the same depth so that relative links hold.
    pub(super) fn lay_out(
        &mut self,
        kind: Kind,
        docs: &Docs,
        base: Option<&Docs>,
    ) -> Option<Vec<String>> {
        let profile = self.host.profile();
        let (usual, own) = (folder_of(kind), format!("{}-{}", self.host.id(), folder_of(kind)));
        let is_loaded = profile.loads.contains(&kind);
        let Some(base) = base.filter(|_| profile.points_at.contains(&kind)) else {
            docs.of(kind).for_each(|(inner, out)| self.put(usual, inner, out));
            let folders = is_loaded.then(|| format!("./{usual}/"));
            return docs.of(kind).next().map(|_| Vec::from_iter(folders));
        };
        let is_same = |(inner, out): (&String, &Out)| {
            docs.get(kind, inner).is_some_and(|own| own.file == out.file)
        };
        let shares = !is_loaded || base.of(kind).all(is_same);
        let mut folders = Vec::new();
        for (inner, out) in docs.of(kind) {
            let is_shared = shares && base.get(kind, inner).is_some();
            let folder = if is_shared { usual } else { &own };
            if is_loaded || is_shared {
                self.put(folder, inner, out);
            }
            folders.extend(is_loaded.then(|| format!("./{folder}/")));
        }
        if !shares {
            for (inner, file) in tree::below(&self.plugin.payload, usual) {
                self.files.insert(rel(format!("{own}/{inner}")), file.clone());
            }
        }
        folders.sort_by_key(String::len);
        folders.dedup();
        docs.of(kind).chain(base.of(kind)).next().map(|_| folders)
    }

    fn put(&mut self, folder: &str, inner: &str, out: &Out) {
        let path = rel(format!("{folder}/{inner}"));
        self.facts.rooted.extend(out.is_rooted.then(|| path.clone()));
        self.files.insert(path, out.file.clone());
    }
}
