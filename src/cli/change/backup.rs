//! A copy of an object that a command is about to delete.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::PathBuf,
};

use anyhow::{Context, Result};
use serde_json::{Value, json};

pub struct Backup {
    pub path: PathBuf,
    text: String,
}

impl Backup {
    /// Keeps what `kubectl create` takes, under a comment.
    pub fn of(object: &Value, comment: &str, path: PathBuf) -> Result<Self> {
        let kept = ["name", "namespace", "labels", "annotations"].into_iter();
        let metadata: Value =
            kept.filter_map(|field| Some((field, object["metadata"].get(field)?.clone()))).collect();
        let copy = json!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": metadata, "spec": object["spec"]});
        Ok(Self { path, text: format!("# {comment}\n{}", serde_saphyr::to_string(&copy)?) })
    }

    /// It overwrites nothing. A command that is run again finds its own copy, and that is no error.
    pub fn save(&self) -> Result<()> {
        let write = |mut file: fs::File| file.write_all(self.text.as_bytes()).and_then(|()| file.sync_all());
        match fs::File::create_new(&self.path).and_then(write) {
            Err(error)
                if error.kind() == ErrorKind::AlreadyExists
                    && fs::read_to_string(&self.path).is_ok_and(|text| text == self.text) =>
            {
                Ok(())
            }
            result => result.with_context(|| {
                format!(
                    "nothing was changed. Pass another file to --save-to, since {} cannot be made",
                    self.path.display()
                )
            }),
        }
    }
}
