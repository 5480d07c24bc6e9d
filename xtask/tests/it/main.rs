//! The repository's own plugin: generating it, and what the real hosts make of it.

mod bundle;
mod hosts;

use std::{path::Path, process::Command};

use testkit::Outcome;

fn bundle(out: &Path, args: &[&str]) -> Outcome {
    Outcome::of(
        Command::new(env!("CARGO_BIN_EXE_xtask")).arg("bundle").args(args).arg("--out").arg(out),
    )
}
