//! The objects in one file, or on standard input.

use std::{fs::File, path::Path};

use anyhow::{Context, Result};
use serde_json::Value;

use super::{parse, text};

pub fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn name_of(path: &Path) -> String {
    if is_standard_input(path) { "standard input".into() } else { path.display().to_string() }
}

pub fn objects_in(path: &Path, is_worth_parsing: impl Fn(&str) -> bool) -> Result<Vec<Value>> {
    let read = || {
        let bytes = match is_standard_input(path) {
            true => text::read(std::io::stdin())?,
            false => text::read(File::open(path)?)?,
        };
        let text = text::decode(bytes)?;
        if is_worth_parsing(&text) { parse::objects(&text) } else { Ok(Vec::new()) }
    };
    read().with_context(|| format!("cannot read {}", name_of(path)))
}
