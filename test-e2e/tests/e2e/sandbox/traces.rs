//! The recorder of the traces that `model replay` reads.

use std::time::Duration;

use quorate_e2e::{Config, Object, Trace};

#[tokio::test]
async fn a_trace_has_only_what_changed_and_calls_the_masters_by_letters() {
    let sandbox = Config::light().start().await;
    let [_, b, _] = sandbox.first_masters();
    let (mut trace, before) = (Trace::default(), sandbox.cluster());
    trace.record(Duration::ZERO, &before);
    trace.record(Duration::from_secs(1), &before);
    trace.note(Duration::from_secs(2), "power-off", Some(b));
    sandbox.power_off(b);
    let after = sandbox.wait_for("the death to show", |it| !it.node_of(b).unwrap().is("Ready")).await;
    trace.record(Duration::from_millis(3500), &after);

    let text = trace.to_string();
    let [first, note, last] = text.lines().collect::<Vec<_>>()[..] else { panic!("{text}") };
    let has = |line: &str, field| line.split(' ').any(|it| it == field);
    for field in ["0.0", "A.member=voter", "B.answers=yes", "B.guard=True", "C.listed=by-id", "C.etcd=7"] {
        assert!(has(first, field), "{field} is not in {first}");
    }
    assert_eq!(note, "2.0 ! power-off B");
    for field in ["3.5", "B.answers=", "B.power=Off", "B.node=Unknown"] {
        assert!(has(last, field), "{field} is not in {last}");
    }
    assert!(!last.contains(" A.") && !text.contains(b), "{text}");
}
