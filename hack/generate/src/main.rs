//! Writes the files that follow from the API's types, the manifests and the planner's reasons.

mod bundle;
mod descriptors;
mod reasons;
mod render;

use std::{fs, path::Path};

use anyhow::{Context, Result, bail};

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const VERSION: &str = env!("CARGO_PKG_VERSION");
const HEADER: &str = "# Written by `make generate`. Do not edit.\n";

/// Paths, with their contents.
type Files = Vec<(String, String)>;

fn main() -> Result<()> {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        // The rendering reads the CRD, so it comes second.
        [] => write(ROOT.as_ref(), committed()?).and_then(|()| write(ROOT.as_ref(), render::files()?)),
        [command, image, folder] if command == "bundle" && !image.is_empty() => {
            write(folder.as_ref(), bundle::files(image)?)
        }
        _ => bail!("run `make generate`, or `make bundle IMAGE=REFERENCE` with the controller's image"),
    }
}

fn committed() -> Result<Files> {
    let bundle = bundle::files(&format!("quorate:{VERSION}"))?;
    let bundle = bundle.into_iter().map(|(path, text)| (format!("bundle/{path}"), text));
    let crds = serde_saphyr::to_string_multiple(&quorate_api::crds())?;
    let own = [("manifests/crd.yaml".into(), crds), ("docs/reasons.md".into(), reasons::page()?)];
    Ok(bundle.chain(own).collect())
}

/// A page has a header of its own.
fn with_header(path: &str, text: &str) -> String {
    if path.ends_with(".md") { text.into() } else { format!("{HEADER}{text}") }
}

fn write(root: &Path, files: Files) -> Result<()> {
    for (path, text) in files {
        let (text, path) = (with_header(&path, &text), root.join(path));
        (path.parent().map_or(Ok(()), fs::create_dir_all))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_generated_files_are_up_to_date() {
        for (path, text) in [committed().unwrap(), render::files().unwrap()].concat() {
            let stored = fs::read_to_string(Path::new(ROOT).join(&path)).unwrap_or_default();
            assert!(stored == with_header(&path, &text), "{path} is out of date; run `make generate`");
        }
    }

    #[test]
    fn the_deployment_names_this_version() {
        let line = format!("image: quorate:{VERSION}\n");
        assert!(bundle::DEPLOYMENT.contains(&line), "manifests/deployment.yaml must say {line}");
    }
}
