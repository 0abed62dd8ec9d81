//! What the planner's layers may not hold: sentences in the rules, and reports in the decisions.

use std::{
    fs,
    path::{Path, PathBuf},
};

use syn::{LitStr, Macro, visit::Visit};

fn files_in(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| files_in(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The files of these layers whose source has the fault.
fn offenders(layers: &[&str], has_fault: impl Fn(&str) -> bool) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/plan");
    let files = layers.iter().flat_map(|layer| files_in(&root.join(layer)));
    let guilty = files.filter(|file| has_fault(&fs::read_to_string(file).unwrap()));
    guilty.map(|file| file.strip_prefix(&root).unwrap().display().to_string()).collect()
}

struct Prose {
    counts_format: bool,
    is_found: bool,
}

impl Visit<'_> for Prose {
    fn visit_lit_str(&mut self, text: &LitStr) {
        self.is_found |= text.value().contains(' ');
    }

    /// A macro's arguments are only tokens, of which every other piece between quotes is a string.
    fn visit_macro(&mut self, call: &Macro) {
        self.is_found |= call.tokens.to_string().split('"').skip(1).step_by(2).any(|text| text.contains(' '));
        self.is_found |= self.counts_format && call.path.is_ident("format");
    }

    fn visit_attribute(&mut self, _: &syn::Attribute) {}
}

fn has_prose(source: &str, counts_format: bool) -> bool {
    let mut prose = Prose { counts_format, is_found: false };
    prose.visit_file(&syn::parse_file(source).unwrap());
    prose.is_found
}

fn names_any(source: &str, names: &[&str]) -> bool {
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    code.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_'))
        .any(|word| names.contains(&word))
}

#[test]
fn no_safety_rule_has_a_sentence() {
    assert_eq!(offenders(&["safety"], |source| has_prose(source, true)), [""; 0]);
}

#[test]
fn of_the_decisions_only_the_stored_text_of_a_failure_has_sentences() {
    assert_eq!(offenders(&["decide"], |source| has_prose(source, false)), ["decide/failure.rs"]);
}

#[test]
fn no_decision_reads_a_report_or_goes_round_the_ledger() {
    let deciding = ["evidence", "intent", "facts.rs", "validation.rs", "safety", "decide"];
    let reports = ["Party", "Warning", "WaitingFor", "ControlPlaneStatus", "MachineStatus", "last_report"];
    let reads_status =
        |source: &str| source.split_whitespace().collect::<String>().contains("control_plane.status");
    assert_eq!(offenders(&deciding, |source| names_any(source, &reports) || reads_status(source)), [""; 0]);
    // That file only writes one, into a rollback.
    assert_eq!(offenders(&deciding, |source| names_any(source, &["Reason"])), ["decide/failure.rs"]);
    assert_eq!(
        offenders(&["ledger/mod.rs"], |source| names_any(source, &reports) && reads_status(source)),
        ["ledger/mod.rs"]
    );
}
