//! `plan --from`: files as people have them.

use quorate_e2e::run_quorate;
use serde_json::json;

use super::{dump::*, *};

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[tokio::test]
async fn every_way_to_save_a_dump_gives_the_same_plan() {
    let (scratch, objects) = (Scratch::new("forms"), cluster(&ZONES, 0));
    let clean = yaml(&objects);
    let expected = plan(&["--from", &scratch.write("clean.yaml", &clean)]).await;
    assert_eq!((expected["status"]["safety"].text(), expected["machineSets"].items().len()), ("Safe", 3));
    assert_eq!(expected["judgedAt"], TIME);

    let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
    let typed_list = |object: &Value| {
        let mut item = object.clone();
        json_patch::merge(&mut item, &json!({"kind": null, "apiVersion": null}));
        json!({"apiVersion": object["apiVersion"], "kind": object["kind"].text().to_owned() + "List", "items": [item]})
    };
    let mut unrelated =
        [objects[0].clone(), objects[0].clone(), object("v1", "Secret", None, "x", json!({}))];
    (unrelated[0]["apiVersion"], unrelated[1]["metadata"]["namespace"]) =
        (json!("cluster.x-k8s.io/v1"), json!("other"));
    unrelated.iter_mut().for_each(|object| object["metadata"]["name"] = json!("unrelated"));
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let forms: [Vec<u8>; 12] = [
        format!("```yaml\n{clean}```\n").into(),
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        format!("{windows}\u{feff}---\n{clean}").into(),
        windows.into(),
        format!("# by hand\n---\n---\n{}\n---\n# the end\n", clean.replace("\nkind:", "\n# what\nkind:"))
            .into(),
        format!("{clean}---\n{}", yaml(&unrelated)).into(),
        yaml(std::slice::from_ref(&list)).into(),
        format!("{list:#}").into(),
        json!(objects).to_string().into(),
        objects.iter().map(|object| format!("{object:#}\n")).collect::<String>().into(),
        yaml(&objects.iter().map(typed_list).collect::<Vec<_>>()).into(),
    ];
    for (index, form) in forms.iter().enumerate() {
        assert_eq!(plan(&["--from", &scratch.write("form", form)]).await, expected, "form {index}");
    }

    let rest = scratch.write("rest.yaml", yaml(&objects[1..]));
    let arguments = ["plan", "-o", "json", "--from", "-", "--from", &rest];
    let mut piped = Session::start(Command::new(quorate_binary().unwrap()).args(arguments), None);
    piped.send(&objects[0].to_string()).await;
    drop(piped.child.stdin.take());
    assert_eq!(serde_json::from_str::<Value>(&piped.end(0).await).unwrap(), expected);
}

#[tokio::test]
async fn a_must_gather_is_read_by_its_paths_and_judged_at_its_own_time() {
    let scratch = Scratch::new("must-gather");
    let write =
        |path: &str, text: &str| scratch.write(&format!("must-gather.local.1/image-sha256/{path}"), text);
    for object in cluster(&ZONES, 2) {
        let name = object.name();
        let path = match object["kind"].text() {
            "Machine" => {
                format!("namespaces/openshift-machine-api/machine.openshift.io/machines/{name}.yaml")
            }
            "Node" => format!("cluster-scoped-resources/core/nodes/{name}.yaml"),
            "Pod" => format!("namespaces/openshift-etcd/pods/{name}/{name}.yaml"),
            "ConfigMap" => "namespaces/openshift-etcd/core/configmaps.yaml".into(),
            _ => "namespaces/openshift-etcd/policy/poddisruptionbudgets.yaml".into(),
        };
        write(&path, &format!("---\n{}", yaml(&[object])));
    }
    for path in
        ["namespaces/other/core/pods.yaml", "namespaces/openshift-etcd/core/events.yaml", "etcd_info/a.json"]
    {
        write(path, "kind: Pod\n  cut: [off");
    }
    write(
        "timestamp",
        "2027-01-09 02:50:00.5 +0100 CET m=+0.1\n2027-01-09 03:10:07.25 +0100 CET m=+1206.8\n",
    );
    let rollout =
        json!({"strategy": "RollingUpdate", "windows": [{"schedule": "0 2 * * SAT", "duration": "1h"}]});
    let wish = control_plane(json!({"template": {"instanceType": "m6i.2xlarge"}, "rollout": rollout}));
    let (folder, wish) =
        (scratch.0.join("must-gather.local.1"), scratch.write("wish.json", wish.to_string()));
    let arguments = ["--from", folder.to_str().unwrap(), "-f", &wish];

    let inside = plan(&arguments).await;
    assert_eq!(
        (inside["judgedAt"].text(), &inside["notStarting"]),
        ("2027-01-09T02:10:07.250Z", &Value::Null)
    );
    assert_eq!(column(&inside["steps"], "reason").last(), Some(&"MachineDetached"));
    let outside = plan(&[&arguments[..], &["--at", "2027-01-09T03:00:00Z"]].concat()).await;
    assert_eq!(outside["notStarting"]["message"], "The next window opens at 2027-01-16T02:00:00Z.");
}

#[tokio::test]
async fn a_file_that_is_broken_or_past_a_limit_is_refused_with_its_name_and_line() {
    let scratch = Scratch::new("broken");
    let level = |n: usize| format!("a{}: &a{} [{}]\n", n + 1, n + 1, format!("*a{n},").repeat(9));
    let aliases = "a0: &a0 [x]\n".to_owned() + &(0..12).map(level).collect::<String>();
    let cases: [(Vec<u8>, &str); 15] = [
        ("kind: machine\nmetadata: {name: a}".into(), "Write Machine"),
        ("apiVersion: v1\nmetadata: {name: a}".into(), "which is no kind"),
        ("kind: Machine\nmetadata: {}".into(), "has no metadata.name"),
        ("apiVersion:\u{a0}v1\nkind: Node\n".into(), "Line 1 has a no-break space"),
        ("kind: Machine\nmetadata:\n  name: a\n labels: b\n".into(), "line 4"),
        ("kind: Machine\nkind: Node\n".into(), "line 2"),
        ("{\n \"kind\": \"Machine\",\n \"metadata\": {".into(), "line 3"),
        (b"kind: Machine\nname: caf\xe9\n".into(), "neither UTF-8 nor UTF-16"),
        (utf16("kind: Node\n", u16::to_le_bytes), "UTF-16 with a byte-order mark"),
        (b"\x1f\x8b\x08\x00".into(), "it is an archive"),
        ("NAME  PHASE\nmaster-0  Running\n".into(), "found no Kubernetes object"),
        ("[".repeat(100_000).into(), "limit of 64 levels"),
        (format!("a:\n{}x", "- ".repeat(100)).into(), "limit of 64 levels"),
        (aliases.into(), "aliases expand past the limit"),
        (format!("{{}}{}", " 1".repeat(5 << 20)).into(), "limit of 2000000 values"),
    ];
    for (content, cause) in cases {
        let path = scratch.write("dump.yaml", content);
        let output = run_quorate(&["plan", "--from", &path]).await;
        assert_eq!((output.status.code(), output.stdout.as_str()), (Some(1), ""), "{cause}");
        assert!(output.stderr.contains(&path) && output.stderr.contains(cause), "{cause}: {}", output.stderr);
    }
}

#[tokio::test]
async fn a_file_that_never_ends_is_refused_at_the_limit() {
    let line = format!("yes | '{}' plan --from -", quorate_binary().unwrap().display());
    assert!(
        Session::start(Command::new("sh").args(["-c", &line]), None)
            .end(1)
            .await
            .contains("limit of 512 MiB")
    );
}

#[tokio::test]
async fn workers_count_towards_no_limit_on_values_and_are_still_counted() {
    let (scratch, mut objects) = (Scratch::new("large"), cluster(&ZONES, 0));
    let worker = |index| {
        let mut node = object(
            "v1",
            "Node",
            None,
            &format!("worker-{index}"),
            json!({"status": {"images": vec![0; 500]}}),
        );
        node["metadata"]["labels"] = json!({"pool": "a"});
        node
    };
    objects.extend((0..5000).map(worker));
    let sizes = json!([{"maxWorkers": 4999, "instanceType": "m6i.xlarge"}, {"instanceType": "m6i.4xlarge"}]);
    objects.push(control_plane(
        json!({"rollout": {"strategy": "RollingUpdate"}, "autoscaling": {"sizes": sizes}}),
    ));
    let dump = scratch.write("dump.json", json!({"kind": "List", "items": objects}).to_string());
    assert_eq!(plan(&["--from", &dump]).await["toReplace"][0]["changes"][0]["to"], "m6i.4xlarge");
}

#[tokio::test]
async fn no_text_from_a_file_reaches_the_terminal_as_a_control_code() {
    const NASTY: &str = "a\u{1b}[2J\u{7}\r\u{9b}31m\u{7f}\u{202e}z";
    let (scratch, mut objects) = (Scratch::new("control-codes"), cluster(&[NASTY; 3], 0));
    objects[0]["metadata"]["name"] = json!(NASTY);
    let dump = scratch.write("dump.json", json!(objects).to_string());
    let typo = scratch.write("typo.json", control_plane(json!({NASTY: true})).to_string());
    for rest in [&[][..], &["-o", "json"], &["-o", "yaml"], &["-f", &typo]] {
        let output = run_quorate(&[&["plan", "--from", &dump], rest].concat()).await;
        let all = output.stdout + &output.stderr;
        assert!(all.contains("[2J"), "{all}");
        assert!(all.chars().all(|letter| letter == '\n' || (' '..='~').contains(&letter)), "{all:?}");
    }
    assert!(column(&plan(&["--from", &dump]).await["status"]["machines"], "name").contains(&NASTY));
}

#[tokio::test]
async fn nodes_that_a_dump_leaves_out_do_not_count_as_dead() {
    let (scratch, mut objects) = (Scratch::new("partial"), cluster(&ZONES, 0));
    objects.retain(|object| object["kind"] != "Node");
    let plan = plan(&["--from", &scratch.write("dump.yaml", yaml(&objects))]).await;
    assert_eq!((plan["status"]["safety"].text(), &plan["missing"]), ("Unknown", &json!(["master Nodes"])));
}

#[tokio::test]
async fn objects_with_no_uid_keep_their_slots() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/procedure-version-1.yaml");
    let plan = plan(&["--from", fixture]).await;
    let slots: Vec<_> = plan["status"]["machines"].items().iter().map(|machine| &machine["slot"]).collect();
    assert_eq!(slots, [0, 1, 2]);
    assert!(!column(&plan["steps"], "reason").contains(&"MachineLabelled"), "{}", plan["steps"]);
}
