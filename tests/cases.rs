//! `quorate plan` on made-up dumps of clusters that an earlier release judged wrongly.

use std::process::{Command, Output};

use serde_json::Value;

struct Plan(Value);

fn path_of(case: &str) -> String {
    format!("{}/tests/cases/{case}", env!("CARGO_MANIFEST_DIR"))
}

fn run_plan(arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_quorate"));
    command.args(["plan", "--at", "2026-06-01T12:00:00Z", "-o", "json"]).args(arguments).output().unwrap()
}

impl Plan {
    fn of(case: &str) -> Self {
        Self::with(&["--from", &path_of(&format!("{case}.yaml"))])
    }

    fn with(arguments: &[&str]) -> Self {
        let output = run_plan(arguments);
        assert!(output.status.success(), "{output:?}");
        Self(serde_json::from_slice(&output.stdout).unwrap())
    }

    fn takes(&self, step: &str) -> bool {
        self.0["steps"].as_array().unwrap().iter().any(|it| it["reason"] == step)
    }

    fn condition(&self, type_: &str) -> &Value {
        self.0["status"]["conditions"].as_array().unwrap().iter().find(|it| it["type"] == type_).unwrap()
    }

    #[track_caller]
    fn assert_says(&self, pointer: &str, text: &str) {
        assert!(self.0.pointer(pointer).unwrap().to_string().contains(text), "{pointer} of {:#}", self.0);
    }

    fn steps_on_machines(&self) -> Vec<&Value> {
        let steps = self.0["steps"].as_array().unwrap().iter();
        steps.filter(|step| step["kind"] == "Machine").map(|step| &step["reason"]).collect()
    }

    fn waits(&self) -> Vec<&Value> {
        self.0["waits"].as_array().unwrap().iter().map(|wait| &wait["reason"]).collect()
    }

    fn degraded(&self) -> &Value {
        self.condition("Degraded")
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
    fn assert_offers_nothing_final(&self) {
        let is_offered =
            ["delete machine/", "quorate recover", "NoQuorum"].map(|it| self.0.to_string().contains(it));
        assert!(is_offered == [false; 3] && self.steps_on_machines().is_empty(), "{:#}", self.0);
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

#[test]
fn the_sets_follow_masters_that_were_resized_in_place_and_none_is_replaced() {
    let plan = Plan::of("resized-in-place");
    plan.assert_says("/steps", "Updated the providerSpec of MachineSet demo-a1b2c-master-2-controlplane");
    assert_eq!([&plan.0["toReplace"], &plan.0["status"]["warnings"]].map(Value::to_string), ["[]"; 2]);
}

#[test]
fn azure_masters_that_name_no_internal_balancer_are_not_rolled() {
    let (dump, resize) = (path_of("azure-no-internal-balancer.yaml"), path_of("azure-resize.yaml"));
    let plan = Plan::with(&["--from", &dump, "-f", &resize]);
    assert!(!plan.takes("MachineDetached"));
    plan.assert_says("/notStarting", "internalLoadBalancer");
    plan.assert_says("/status/warnings", "Repair would be off");
}

#[test]
fn failed_machines_with_a_healthy_etcd_have_quorum_and_a_way_out() {
    let plan = Plan::of("failed-machines-live-etcd");
    assert_eq!((&plan.0["status"]["safety"], plan.steps_on_machines().len()), (&"Safe".into(), 0));
    assert_eq!(plan.overdue()["command"], "quorate replace demo-a1b2c-master-0");
}

#[test]
fn a_deleted_node_has_its_time_to_return() {
    let plan = Plan::of("node-deleted");
    plan.assert_only_waits("MasterUnhealthy");
    plan.assert_says("/waits/0/deadline", "2026-06-01T12:05:00Z");
}

#[test]
fn an_ordinary_day_costs_no_master_and_asks_for_nobody() {
    for (case, wait) in [
        ("drained-master-advice", "NodeCordoned"),
        ("drained-master-is-deleted", "NodeCordoned"),
        ("master-under-node-maintenance", "UnderMaintenance"),
        ("bare-metal-slow-reboot", "MasterUnhealthy"),
        ("displaced-and-paused", "MasterUnhealthy"),
        ("upgrade-deletes-the-guards", "GuardMissing"),
    ] {
        let plan = Plan::of(case);
        plan.assert_offers_nothing_final();
        assert_eq!(plan.degraded()["status"], "False", "{case}");
        plan.assert_says("/status/waits", wait);
    }
    Plan::of("bare-metal-slow-reboot").assert_says("/waits/0/deadline", "2026-06-01T12:14:00Z");
}

#[test]
fn kubelets_that_wait_for_certificates_are_no_lost_quorum() {
    let plan = Plan::of("kubelet-certificates-expired");
    plan.assert_offers_nothing_final();
    assert_eq!(plan.overdue()["command"], "kubectl get certificatesigningrequests");
}

#[test]
fn two_quorums_are_not_safe_and_ask_for_a_person() {
    let plan = Plan::of("split-etcd-reads-safe");
    assert_eq!(plan.0["status"]["safety"], "Unknown");
    assert_eq!(plan.degraded()["reason"], "MembersDisagree");
}

#[test]
fn a_master_with_a_new_address_is_named_with_both_and_no_restore_is_blamed() {
    let plan = Plan::of("master-changed-its-address");
    plan.assert_offers_nothing_final();
    let message = plan.degraded()["message"].as_str().unwrap();
    assert!(["master-1", "192.0.2.11", "192.0.2.57"].iter().all(|it| message.contains(it)), "{message}");
    assert!(!plan.0.to_string().contains("restore"), "{:#}", plan.0);
}

#[test]
fn a_master_that_keeps_going_down_is_named() {
    Plan::of("master-keeps-flapping")
        .assert_says("/status/warnings", "master-1 has gone down at least 36 times");
}

#[test]
fn machines_that_are_tied_to_nothing_are_not_adopted() {
    let plan = Plan::of("leftover-machines");
    plan.assert_says("/status/refusals/0/reason", "UntiedMaster");
    assert_eq!(plan.0["steps"].to_string(), "[]");
}

#[test]
fn a_cluster_version_that_is_progressing_with_no_upgrade_leaves_repair_armed() {
    assert_eq!(Plan::of("progressing-is-no-upgrade").condition("RepairAllowed")["reason"], "Armed");
}

#[test]
fn no_health_check_is_made_beside_the_workers_node_health_check() {
    let plan = Plan::of("node-health-check");
    assert!(plan.takes("MachineSetCreated") && !plan.takes("HealthCheckCreated"));
    plan.assert_says("/status/warnings", "NodeHealthCheck workers");
}

#[test]
fn the_workers_user_data_holds_repair() {
    let plan = Plan::of("workers-user-data");
    assert_eq!(plan.condition("RepairAllowed")["reason"], "BrokenTemplate");
    assert!(plan.condition("RepairAllowed")["message"].to_string().contains("worker-user-data-managed"));
}

#[test]
fn no_smaller_size_is_chosen_in_an_outage() {
    let plan = Plan::of("shrinks-during-an-outage");
    assert_eq!(plan.0["toReplace"].to_string(), "[]");
    plan.assert_says("/autoscaling", "while a master is unhealthy");
}

#[test]
fn no_rollout_starts_while_the_quorum_check_is_off() {
    let plan = Plan::of("quorum-check-left-off");
    assert!(plan.steps_on_machines().is_empty());
    plan.assert_says("/notStarting/command", "unsupportedConfigOverrides");
    plan.assert_says("/status/warnings", "useUnsupportedUnsafeNonHANonProductionUnstableEtcd");
}

#[test]
fn nobody_is_told_to_delete_masters_that_have_yet_to_rejoin() {
    let plan = Plan::of("restored-one-voter");
    assert_eq!(plan.degraded()["reason"], "StandingDown");
    assert!(!plan.0.to_string().to_lowercase().contains("delete "), "{:#}", plan.0);
}

#[test]
fn an_insights_archives_masters_and_topology_are_found() {
    let plan = Plan::with(&["--from", &path_of("insights-archive")]);
    plan.assert_says("/status/machines/2/name", "master-2");
    plan.assert_says("/status", "UnsupportedTopology");
}

#[test]
fn the_dumps_of_two_clusters_are_refused_with_both_names() {
    let output =
        run_plan(&["--from", &path_of("node-deleted.yaml"), "--from", &path_of("workers-user-data.yaml")]);
    let error = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && error.contains(": c, demo-a1b2c. Name the files of one"), "{error}");
}

#[test]
fn an_hours_wait_for_a_host_is_no_failed_attempt_and_status_says_host() {
    let plan = Plan::of("no-free-host");
    assert!(plan.steps_on_machines().is_empty());
    assert_eq!(plan.degraded()["reason"], "WaitingForHost");
    plan.assert_says("/waits/0/remedy", "BareMetalHost");
    plan.assert_says("/missing", "BareMetalHosts");
    plan.assert_says("/status/safety", "AtRisk");
    let record = &plan.0["status"]["replacements"][0];
    assert!(
        record["attempt"] == 1 && record["step"] == "Provisioning" && record["lastError"].is_null(),
        "{record}"
    );
}

#[test]
fn repair_is_not_armed_where_no_successor_could_be_made() {
    let plan = Plan::of("provider-cannot-log-in");
    assert_eq!(plan.condition("RepairAllowed")["reason"], "ProviderFails");
    assert!(plan.overdue()["message"].to_string().contains("wrong user name or password"));
    assert_eq!(Plan::of("hosts-are-detached").condition("RepairAllowed")["reason"], "NoSpareCapacity");
}

#[test]
fn a_set_on_powervs_has_a_name_that_its_machines_fit() {
    let plan = Plan::of("powervs-names-too-long");
    assert_eq!(plan.0["machineSets"][0]["metadata"]["name"], "payments-prod-eu-de-x7k2p-master-0-cp");
}

#[test]
fn no_rollout_starts_behind_an_admins_own_balancer() {
    let plan = Plan::of("balancer-is-user-managed");
    assert!(!plan.takes("MachineDetached"));
    plan.assert_says("/notStarting/reason", "LoadBalancerNotManaged");
}

#[test]
fn a_rollout_keeps_the_size_of_masters_that_were_enlarged() {
    let plan = Plan::of("rollout-would-shrink");
    plan.assert_says("/steps", "Updated the providerSpec of MachineSet demo-a1b2c-master-0-controlplane");
    assert_eq!(
        [&plan.0["toReplace"][0]["changes"], &plan.0["status"]["warnings"]].map(Value::to_string),
        ["[]"; 2]
    );
}

#[test]
fn what_a_successor_would_lack_is_named() {
    Plan::of("field-added-to-the-machines").assert_says("/status/warnings", "/rootVolume/availabilityZone");
    Plan::of("cpms-has-a-pending-change").assert_says("/status/refusals", "/ami/id, /metadataServiceOptions");
}

#[test]
fn a_slot_with_no_master_goes_on_to_the_next_candidate() {
    assert_eq!(Plan::of("seventeenth-attempt").steps_on_machines()[0], "AttemptDiscarded");
    Plan::of("fallback-to-a-deleted-image").assert_says("/steps", "the providerSpec to try next");
}

#[test]
fn the_old_master_stays_while_its_successors_api_server_crashes() {
    let plan = Plan::of("successors-api-server-crashes");
    plan.assert_only_waits("SuccessorPodFails");
    plan.assert_says("/waits/0/message", "CrashLoopBackOff");
}

#[test]
fn days_of_revisions_are_degraded() {
    assert_eq!(Plan::of("revisions-never-stop").degraded()["reason"], "NoProgress");
}

#[test]
fn a_masked_zone_is_no_difference() {
    assert_eq!(Plan::of("insights-masks-the-zone").0["status"]["warnings"].to_string(), "[]");
}
