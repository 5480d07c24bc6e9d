//! Takes the tools in turn through installing or building, and checks what each run left.

use std::{
    collections::BTreeMap,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use testkit::Home;

use super::{
    Operation, Options, Series,
    contender::{Contender, Recipe},
    measure::{HostClock, Sample, time},
    plugin::{self, Size},
    tools::{Tools, find},
};

/// One tool in one fresh home.
struct Attempt<'a> {
    contender: Contender,
    recipe: Recipe,
    home: Home,
    clock: Option<HostClock>,
    source: &'a Path,
    tools: &'a Tools,
    limit: Duration,
}

pub fn measure(options: &Options, tools: &Tools, size: Size) -> Result<Vec<Series>> {
    let mut running = options.contenders();
    running.retain(|it| it.runs_at(size) && it.recipe().is_some());
    if running.is_empty() {
        return Ok(Vec::new());
    }
    let (scratch, limit) = (Home::default(), Duration::from_secs(options.limit));
    let source = scratch.join(plugin::NAME);
    plugin::generate(size, &source)?;

    let (mut results, mut spent_ms) = (BTreeMap::new(), BTreeMap::new());
    for round in 1..=options.runs() {
        let start = Instant::now();
        let attempts = running.iter().map(|&it| Attempt::set_up(it, tools, &source, limit));
        let mut attempts = attempts.collect::<Result<Vec<_>>>()?;
        for &operation in Operation::value_variants() {
            let wanted = options.wants(operation);
            if !wanted && !matches!(operation, Operation::Install | Operation::Build) {
                continue;
            }
            if operation == Operation::Update {
                plugin::edit_one_file(&source)?;
            }
            attempts.retain(|attempt| {
                let contender = attempt.contender;
                if !contender.operations().contains(&operation) {
                    return true;
                }
                let new = || Series::new(operation, Some(size), contender);
                let series = results.entry((operation, contender)).or_insert_with(new);
                match attempt.perform(operation) {
                    Ok(sample) => {
                        *spent_ms.entry(contender).or_insert(0.0) += sample.wall_ms;
                        series.samples.push(sample);
                    }
                    Err(error) => {
                        eprintln!("{}, {}: {error:#}", series.label(), operation.title());
                        series.failure = Some(error.to_string());
                    }
                }
                series.failure.is_none()
            });
        }
        let has_time = |it: &Contender| Duration::from_secs_f64(spent_ms[it] / 1e3) < limit;
        running = attempts.iter().map(|attempt| attempt.contender).filter(has_time).collect();
        // No tool always runs first, or always in the wake of the same other tool.
        fastrand::Rng::with_seed(round as u64).shuffle(&mut running);
        eprintln!(
            "{}: run {round} of {} took {:.1?}",
            size.title(),
            options.runs(),
            start.elapsed()
        );
    }
    Ok(results
        .into_values()
        .filter(|it| options.wants(it.operation) || it.failure.is_some())
        .collect())
}

impl<'a> Attempt<'a> {
    fn set_up(
        contender: Contender,
        tools: &'a Tools,
        source: &'a Path,
        limit: Duration,
    ) -> Result<Self> {
        let (home, recipe) = (Home::default(), contender.recipe().context("no recipe")?);
        let clock = |host| HostClock::install(&home, host, &tools.program(host));
        let clock = contender.registers_with().map(clock).transpose()?;
        let attempt = Self { contender, recipe, home, clock, source, tools, limit };
        for line in &attempt.recipe.setup {
            attempt.time(line).with_context(|| format!("cannot set up {contender:?}"))?;
        }
        Ok(attempt)
    }

    fn perform(&self, operation: Operation) -> Result<Sample> {
        let line = match operation {
            Operation::Install | Operation::Build => &self.recipe.first,
            Operation::Uninstall => &self.recipe.remove,
            _ => &self.recipe.again,
        };
        // A tool that syncs must not wait for what the others wrote.
        rustix::fs::syncfs(fs_err::File::open(self.home.path())?.file())?;
        let mut sample = self.time(line)?;
        if let Some(clock) = &self.clock {
            sample.host_ms = clock.take()?;
        }
        self.check(operation).context("wrong result")?;
        Ok(sample)
    }

    fn time(&self, line: &str) -> Result<Sample> {
        time(&mut self.command(line)?, &self.home.outside("log"), self.limit)
    }

    fn command(&self, line: &str) -> Result<Command> {
        let source = self.source.to_string_lossy();
        let (program, rest) = line.split_once(' ').unwrap_or((line, ""));
        let mut command = self.tools.command(&self.home, program)?;
        if program == "sh" {
            command.args(["-c", rest]).env("SRC", self.source);
        } else {
            command.args(rest.split(' ').map(|word| word.replace("$SRC", &source)));
        }
        Ok(command)
    }

    fn check(&self, operation: Operation) -> Result<()> {
        let found = |below: &str| find(self.home.path(), &format!("{}{below}", self.recipe.skills));
        match operation {
            Operation::Update | Operation::Uninstall if !self.contender.maintains_its_copy() => {}
            Operation::Uninstall => ensure!(found("/*/*/*").is_err(), "files remain"),
            _ => {
                // A tool may rewrite a skill's front matter, add hidden files, and turn agents
                // and commands into skills.
                let mut diff = Command::new("diff");
                diff.args([
                    "-rq",
                    "-x",
                    "SKILL.md",
                    "-x",
                    ".*",
                    "-x",
                    "agent-*",
                    "-x",
                    "command-*",
                ]);
                let output = diff.arg(self.source.join("skills")).arg(found("")?).output()?;
                let differences = String::from_utf8_lossy(&output.stdout);
                ensure!(
                    output.status.success(),
                    "{}",
                    differences.lines().next().unwrap_or_default()
                );
            }
        }
        Ok(())
    }
}
