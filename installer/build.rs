//! Carries `artifact/` inside the program, without the binaries of other platforms.

use std::{env, fs, path::Path};

use walkdir::WalkDir;

fn main() {
    let var = |name| env::var(name).expect("cargo sets it");
    let artifact = Path::new(&var("CARGO_MANIFEST_DIR")).with_file_name("artifact");

    println!("cargo::rerun-if-changed={}", artifact.display());

    let (cpu, system) =
        (var("CARGO_CFG_TARGET_ARCH"), var("CARGO_CFG_TARGET_OS").replace("macos", "darwin"));
    let is_foreign = |path: &str| match Vec::from_iter(path.split('/'))[..] {
        ["bin", target, _] => !(target.starts_with(&cpu) && target.contains(&system)),
        ["bin", name] => name.ends_with(".exe") && system != "windows",
        _ => false,
    };
    let mut table = String::new();
    for entry in WalkDir::new(&artifact).sort_by_file_name().into_iter().flatten() {
        let path = entry.path().strip_prefix(&artifact).expect("the walk began there");
        let path = path.to_string_lossy().replace('\\', "/");
        if entry.file_type().is_file() && !is_foreign(&path) {
            table += &format!("({path:?}, include_bytes!({:?})),\n", entry.path());
        }
    }
    let out = Path::new(&var("OUT_DIR")).join("built_in.rs");
    fs::write(out, format!("&[{table}]")).expect("cargo's output folder can be written");
}
