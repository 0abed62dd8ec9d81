//! The replay can fail. `hack/check-model` sees it pass.

use std::{fs, path::Path, process::Command};

const TRACES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/traces");

/// Every kind of OpenShift's moves that the traces show.
const MOVES: &[&str] = &[
    "SetReconciles",
    "Provisioned",
    "DeathShows",
    "InstanceMissed",
    "CloudDeletesNode",
    "HealthCheckAsks",
    "HealthCheckWithdraws",
    "HealthCheckDeletes",
    "Drained",
    "Terminated",
    "LearnerAdded",
    "Promoted",
    "MemberRemoved",
    "RemovedWhileBehind",
    "EtcdHookRemoved",
    "VotersPublished",
    "VoterListNamesNodes",
    "GuardNotices",
    "NodeObserved",
    "RevisionMade",
    "RevisionRepeats",
    "LastRevisionMade",
    "InstallerTargets",
    "InstallerRestarts",
    "InstallerDone",
];

/// What a replay that must fail prints.
fn failure_of(arguments: &[&str]) -> String {
    let output = Command::new(env!("CARGO_BIN_EXE_model")).arg("replay").args(arguments).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1), "{arguments:?}:\n{text}");
    text
}

/// The failure of a real termination's trace, with one passage rewritten.
fn failure_of_forgery(name: &str, passage: &str, forged: &str) -> String {
    let text = fs::read_to_string(Path::new(TRACES).join("terminate-brisk-0.2.0.trace")).unwrap();
    assert!(text.contains(passage));
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::write(&path, text.replacen(passage, forged, 1)).unwrap();
    failure_of(&[path.to_str().unwrap()])
}

#[test]
fn it_fails_with_any_one_kind_of_move_taken_out_of_the_model() {
    for kind in MOVES {
        let text = failure_of(&[TRACES, "--without", kind]);
        let mut refused = text.lines().filter_map(|line| line.split_once("the model allows no "));
        assert!(refused.any(|(_, kinds)| kinds.split(' ').any(|it| it == *kind)), "{kind}:\n{text}");
    }
}

#[test]
fn a_move_that_the_model_forbids_is_named_with_its_trace_and_line() {
    // B's Machine is not being deleted.
    let text = failure_of_forgery("removal.trace", "53.8 A.node=Unknown", "53.8 B.member= B.answers=");
    assert!(
        text.contains("removal.trace:15, at 53.8 s: B's member was removed, and the model allows no"),
        "{text}"
    );
}

#[test]
fn degraded_in_a_run_that_ended_unaided_is_a_false_alarm() {
    let text = failure_of_forgery(
        "impatient.trace",
        r#""unhealthyAfter""#,
        r#""stuckAfter":"30s","unhealthyAfter""#,
    );
    assert!(text.contains("False alarm") && text.contains("The run ended unaided"), "{text}");
}

#[test]
fn calling_quorum_lost_while_it_holds_is_a_false_alarm() {
    let forged =
        "53.8 A.node=Unknown B.guard=False etcd.EtcdMembersAvailable=False etcd.EtcdMembersDegraded=True";
    let text = failure_of_forgery("guards.trace", "53.8 A.node=Unknown", forged);
    assert!(text.contains("guards.trace:15, at 53.8 s: False alarm") && text.contains("NoQuorum"), "{text}");
}

#[test]
fn a_line_that_cannot_be_read_fails_and_is_not_skipped() {
    let text = failure_of_forgery("garbled.trace", "53.8 A.node=Unknown", "53.8 A is down");
    assert!(text.contains("garbled.trace:15: This is not a time"), "{text}");
}
