//! `quorate plan` on made-up dumps of clusters that release 0.1.0 judged wrongly.

use std::process::Command;

use serde_json::Value;

struct Plan(Value);

impl Plan {
    fn of(case: &str) -> Self {
        let path = format!("{}/tests/cases/{case}.yaml", env!("CARGO_MANIFEST_DIR"));
        let arguments = ["plan", "--from", &path, "--at", "2026-06-01T12:00:00Z", "-o", "json"];
        let output = Command::new(env!("CARGO_BIN_EXE_quorate")).args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        Self(serde_json::from_slice(&output.stdout).unwrap())
    }

    fn steps_on_machines(&self) -> Vec<&Value> {
        let steps = self.0["steps"].as_array().unwrap().iter();
        steps.filter(|step| step["kind"] == "Machine").map(|step| &step["reason"]).collect()
    }

    fn waits(&self) -> Vec<&Value> {
        self.0["waits"].as_array().unwrap().iter().map(|wait| &wait["reason"]).collect()
    }

    fn degraded(&self) -> &Value {
        self.0["status"]["conditions"].as_array().unwrap().iter().find(|it| it["type"] == "Degraded").unwrap()
    }

    /// The wait that makes it `Degraded`, which must have every field.
    #[track_caller]
    fn overdue(&self) -> &Value {
        let wait = &self.0["waits"][0];
        assert!(self.degraded()["status"] == "True" && wait["overdue"] == true, "{:#}", self.0);
        for field in ["subject", "party", "since", "deadline", "remedy", "command"] {
            assert!(wait[field].is_string(), "{field} is missing from {wait:#}");
        }
        wait
    }

    #[track_caller]
    fn assert_only_waits(&self, reason: &str) {
        assert!(self.steps_on_machines().is_empty() && self.degraded()["status"] == "False", "{:#}", self.0);
        assert_eq!(self.waits()[0], reason);
    }

    #[track_caller]
    fn assert_asks_for_the_removal_of(&self, member: &str) {
        assert!(self.steps_on_machines().is_empty(), "{:#}", self.0);
        assert_eq!(self.degraded()["reason"], "MemberRemovalNeeded");
        assert!(self.degraded()["message"].as_str().unwrap().contains(member), "{}", self.degraded());
    }
}

#[test]
fn with_two_voters_a_failed_successors_node_is_kept() {
    Plan::of("two-voters-and-a-failed-node").assert_only_waits("KeptForInstaller");
}

#[test]
fn a_restart_for_a_revision_is_not_degraded_and_nobody_is_told_to_delete_a_master() {
    let plan = Plan::of("etcd-restarts-for-a-revision");
    plan.assert_only_waits("Restarting");
    assert!(!plan.0.to_string().contains("delete its Machine"));
}

#[test]
fn the_old_master_stays_while_the_revision_has_yet_to_reach_the_others() {
    Plan::of("successor-votes-while-a-revision-rolls").assert_only_waits("EtcdRevisionRollingOut");
}

#[test]
fn a_request_waits_for_the_api_servers_and_says_so() {
    let plan = Plan::of("api-servers-are-restarting");
    assert!(plan.steps_on_machines().is_empty());
    assert_eq!(plan.0["notStarting"]["message"], "KubeAPIServer's latest revision has not reached n-b, n-c.");
}

#[test]
fn a_failed_successor_is_retried_while_the_voter_list_is_frozen() {
    assert_eq!(Plan::of("frozen-voter-list").steps_on_machines(), ["AttemptDiscarded"]);
}

#[test]
fn a_successor_at_a_stale_members_address_is_kept_and_is_no_voter() {
    let plan = Plan::of("successor-on-stale-member");
    plan.assert_asks_for_the_removal_of("remove a1");
    assert_eq!(plan.0["status"]["machines"][0]["voter"], false);
}

#[test]
fn a_member_that_the_etcd_operator_cannot_remove_is_named_and_nothing_more_is_discarded() {
    Plan::of("dead-learner-keeps-the-hook").assert_asks_for_the_removal_of("192.0.2.20");
    Plan::of("stuck-learners-pile-up").assert_asks_for_the_removal_of("192.0.2.4");
    Plan::of("dead-voter-whose-node-is-gone").assert_asks_for_the_removal_of("remove a1");
}

#[test]
fn a_learners_remedy_names_the_hook_and_is_a_whole_command() {
    let plan = Plan::of("dead-learner-keeps-the-hook");
    assert!(plan.degraded()["message"].as_str().unwrap().contains("EtcdQuorumOperator"));
    let command = plan.overdue()["command"].as_str().unwrap();
    assert!(command.starts_with("kubectl -n openshift-etcd exec etcd-"), "{command}");
    assert!(command.contains("//192.0.2.20:2380") && command.contains("member remove"), "{command}");
}

#[test]
fn a_drain_that_never_ends_is_overdue_and_quotes_its_event() {
    let plan = Plan::of("drain-never-ends");
    assert_eq!(plan.overdue()["subject"], "Machine/demo-a1b2c-master-0");
    assert!(plan.degraded()["message"].as_str().unwrap().contains("pod shop/db-0 is protected"));
}

#[test]
fn a_set_that_makes_no_machine_is_overdue() {
    assert_eq!(Plan::of("set-makes-no-machine").overdue()["subject"], "MachineSet/c-master-0-controlplane");
}
