//! Compiles the workspace's programs as they ship: optimised, static on Linux, free of build paths.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use testkit::{cargo, json_lines, workspace_root};

use crate::process::read;

pub struct Compiler {
    target: String,
    sysroot: PathBuf,
}

impl Compiler {
    /// On Linux the target is musl where its standard library and C compiler are installed.
    pub fn for_this_machine() -> Result<Self> {
        let (host, sysroot) = (rustc_print("host-tuple")?, PathBuf::from(rustc_print("sysroot")?));
        let musl = host.replace("-linux-gnu", "-linux-musl");
        let has_musl = sysroot.join("lib/rustlib").join(&musl).is_dir()
            && Command::new("musl-gcc").arg("--version").output().is_ok();
        Ok(Self { target: if has_musl { musl } else { host }, sysroot })
    }

    /// Builds the binary that is named like its package, and returns its path.
    pub fn release(&self, package: &str) -> Result<PathBuf> {
        let remaps = self.remaps();
        let mut rustflags =
            Vec::from_iter(remaps.iter().map(|it| format!("--remap-path-prefix={it}")));
        if !self.target.contains("-apple-") {
            rustflags.push("-Ctarget-feature=+crt-static".into());
        }
        let mut build = cargo();
        build
            .args(["build", "--release", "--locked", "--message-format=json-render-diagnostics"])
            .args(["--target", &self.target, "--package", package, "--bin", package])
            .env("CARGO_ENCODED_RUSTFLAGS", rustflags.join("\x1f"));
        if !self.target.ends_with("-msvc") {
            let cflags = remaps.iter().map(|it| format!("\"-ffile-prefix-map={it}\""));
            build.env("CC_SHELL_ESCAPED_FLAGS", "1");
            build.env("TARGET_CFLAGS", Vec::from_iter(cflags).join(" "));
        }
        let messages = read(&mut build)?;
        let path = json_lines(&messages).find_map(|it| Some(it["executable"].as_str()?.into()));
        path.with_context(|| format!("cargo built no program for {package}"))
    }

    /// `FROM=TO` for each folder whose name would end up in panic messages. The last match wins.
    fn remaps(&self) -> Vec<String> {
        let default_home = || Some(env::home_dir()?.join(".cargo"));
        let cargo_home = env::var_os("CARGO_HOME").map(PathBuf::from).or_else(default_home);
        let target_folder = env::var_os("CARGO_TARGET_DIR").map(|it| workspace_root().join(it));
        let folders: [(Option<&Path>, _); _] = [
            (Some(workspace_root()), "/src"),
            (target_folder.as_deref(), "/src/target"),
            (cargo_home.as_deref(), "/cargo"),
            (Some(&self.sysroot), "/rust"),
        ];
        folders.iter().filter_map(|&(from, to)| Some(format!("{}={to}", from?.display()))).collect()
    }
}

fn rustc_print(what: &str) -> Result<String> {
    read(Command::new("rustc").args(["--print", what]).current_dir(workspace_root()))
}
