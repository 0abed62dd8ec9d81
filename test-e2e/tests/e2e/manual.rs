//! What holds of every page of the docs.

use std::path::{Path, PathBuf};

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let folders =
        ["", "docs", "docs/contributing"].map(|folder| std::fs::read_dir(root.join(folder)).unwrap());
    let paths = folders.into_iter().flatten().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == "md")).map(|path| {
        let text = std::fs::read_to_string(&path).unwrap();
        (path, text)
    })
}

fn anchor_of(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|it| it.is_ascii_alphanumeric() || *it == '-').collect()
}

#[test]
fn every_link_leads_to_a_file_and_to_its_heading() {
    let mut links = 0;
    for (page, text) in pages() {
        for (link, _) in text.split("](").skip(1).filter_map(|rest| rest.split_once(')')) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let target = std::fs::read_to_string(target).unwrap_or_else(|_| panic!("{page:?}: {link}"));
            let mut anchors = target.lines().filter(|line| line.starts_with('#')).map(anchor_of);
            assert!(anchor.is_empty() || anchors.any(|it| it == anchor), "{page:?}: {link}");
            links += 1;
        }
    }
    assert!(links > 500, "{links}");
}

/// kubectl walks a map in a random order.
#[test]
fn no_jsonpath_walks_a_map() {
    for (page, text) in pages() {
        for (_, path) in text.replace("\\\n", "").lines().filter_map(|line| line.split_once("jsonpath=")) {
            assert!(!path.contains("..") && !path.contains(".*"), "{page:?}: {path}");
        }
    }
}
