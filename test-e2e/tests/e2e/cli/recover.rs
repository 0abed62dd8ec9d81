//! `recover` with no API. The stacked sandbox has a real loss of quorum.

use super::*;

const RESTORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/cases/restored-one-voter.yaml");

/// Each command, after the place where it is run.
async fn steps_for(version: &str) -> Vec<String> {
    let arguments = ["recover", "--from", RESTORED, "--openshift-version", version, "-o", "json"];
    let guide: Value = serde_json::from_str(&quorate_e2e::run_quorate(&arguments).await.success()).unwrap();
    let commands = guide["steps"].items().iter().flat_map(|step| {
        step["commands"].items().iter().map(|command| format!("{}: {}", step["runOn"].text(), command.text()))
    });
    commands.collect()
}

#[tokio::test]
async fn each_release_gets_its_own_script_and_the_other_hosts_are_stopped_first() {
    for (version, stop, restore, absent) in [
        ("4.18.2", "disable-etcd.sh", "quorum-restore.sh", "cluster-restore.sh"),
        ("4.17", "-pod.yaml /tmp", "cluster-restore.sh", "quorum-restore.sh"),
    ] {
        let steps = steps_for(version).await;
        let at =
            |place, text| steps.iter().position(|it| it.starts_with(place) && it.contains(text)).unwrap();
        let order = [
            at("EveryHost", "endpoint status"),
            at("OtherHosts", stop),
            at("ChosenHost", restore),
            at("Here", "recover --wait"),
        ];
        assert!(order.is_sorted() && !steps.concat().contains(absent), "{steps:#?}");
        let script: String =
            steps.iter().map(|it| it.split_once(": ").unwrap().1.to_owned() + "\n").collect();
        quorate_e2e::run_program("shellcheck", &["--shell=bash", "-"], &script).await.success();
    }
}

#[tokio::test]
async fn with_the_api_down_the_hosts_come_from_the_last_command_which_kept_no_more_than_that() {
    let sandbox = config().quorate_crd().start().await;
    let refusal = run(&sandbox, "recover --yes", 3).await;
    assert!(
        refusal.stdout.matches("votes.").count() == 3 && refusal.stderr.contains("not opted in"),
        "{refusal:?}"
    );
    let folder = sandbox.folder().join(".cache/quorate/last-seen");
    let file = std::fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    sandbox.proxy().refuse(403, |request| request.is("GET", quorate_e2e::Kind::CLUSTER_VERSION));
    run(&sandbox, "status", 0).await;
    let kept: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    assert!(kept.as_object().unwrap().keys().eq(["cluster", "hosts", "seenAt", "version"]), "{kept}");

    sandbox.proxy().refuse(503, |_| true);
    let screen = run(&sandbox, "recover", 0).await.stdout;
    assert!(screen.contains("4.19.10") && screen.contains("minute(s)"), "{screen}");
    for host in &sandbox.cluster().instances {
        assert!(screen.contains(&format!("ssh core@{}  # {}", host.address, host.node)), "{screen}");
    }
    run(&sandbox, "recover --yes", 3).await;
    run(&sandbox, "status", 1).await;

    let mut other: Value =
        serde_json::from_slice(&std::fs::read(sandbox.proxy().kubeconfig(None)).unwrap()).unwrap();
    other["clusters"][0]["name"] = "another-tunnel".into();
    other["contexts"][0]["context"]["cluster"] = "another-tunnel".into();
    let scratch = Scratch::new("tunnel");
    let other = scratch.write("kubeconfig", other.to_string());
    let screen = run(&sandbox, &format!("recover --kubeconfig {other}"), 0).await.stdout;
    assert!(screen.contains("ssh core@MASTER_ADDRESS") && !screen.contains("4.19.10"), "{screen}");
}
