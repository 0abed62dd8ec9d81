//! The text and the objects of one file, or of standard input.

use std::{
    fs::File,
    io::{ErrorKind, Read},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde_json::Value;

use super::parse;

/// The JSON of 5,000 workers takes about half of this.
const MAX_MIB: u64 = 512;
const NOT_TEXT: &str = "is neither UTF-8 nor UTF-16 with a byte-order mark. Save the file as UTF-8, or if it is an \
                        archive, unpack it and name the folder";

pub fn is_standard_input(path: &Path) -> bool {
    path.as_os_str() == "-"
}

pub fn name_of(path: &Path) -> String {
    if is_standard_input(path) { "standard input".into() } else { path.display().to_string() }
}

pub fn objects_in(path: &Path, is_worth_parsing: impl Fn(&str) -> bool) -> Result<Vec<Value>> {
    let read = || {
        let text =
            if is_standard_input(path) { text_of(std::io::stdin())? } else { text_of(File::open(path)?)? };
        if is_worth_parsing(&text) { parse::objects(text) } else { Ok(Vec::new()) }
    };
    read().with_context(|| format!("cannot read {}", name_of(path)))
}

pub fn text_of(source: impl Read) -> Result<String> {
    let (mut source, mut text) = (source.take((MAX_MIB << 20) + 1), String::new());
    let read = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(&mut source)
        .read_to_string(&mut text);
    ensure!(
        source.limit() > 0,
        "it is larger than the limit of {MAX_MIB} MiB. Dump fewer objects, or split the file"
    );
    match read {
        Err(error) if error.kind() != ErrorKind::InvalidData => Err(error.into()),
        // Neither YAML nor JSON can hold a NUL.
        Ok(_) if !text.contains('\0') => Ok(text),
        _ => bail!("it {NOT_TEXT}"),
    }
}
