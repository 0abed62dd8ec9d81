//! Finds the programs that `hack/install-tools` installed.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

pub fn tools_folder() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    variable("QUORATE_TOOLS")
        .or_else(|| Some(cache?.join("quorate/tools")))
        .context("HOME is not set; set QUORATE_TOOLS to a folder and run `make tools`")
}

/// The path of an installed program, such as `kubectl`.
pub fn program(name: &str) -> Result<PathBuf> {
    let path = tools_folder()?.join("bin").join(name);
    ensure!(path.is_file(), "{} is missing; run `make tools`", path.display());
    Ok(path)
}

pub fn quorate_binary() -> Result<PathBuf> {
    let path = match env::var_os("QUORATE_BIN") {
        Some(path) => PathBuf::from(path),
        None => {
            let executable = env::current_exe()?;
            let profile = executable.ancestors().skip(1).find(|folder| !folder.ends_with("deps"));
            profile.context("the running program has no folder")?.join("quorate")
        }
    };
    ensure!(path.is_file(), "{} is missing; run `make build`, or set QUORATE_BIN", path.display());
    Ok(path)
}
