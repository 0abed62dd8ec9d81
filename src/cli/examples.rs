//! The examples that end each command's `--help`.

use clap::Command;

/// Each has what it is for, and the words after `quorate`.
const EXAMPLES: &[(&str, &str)] = &[
    ("Is the control plane safe?", "status"),
    ("In a script: exit with 6 unless all is well", "status --check"),
    ("A row for each production cluster", "status --contexts 'prod-*'"),
    ("What would this ControlPlane change?", "plan -f controlplane.yaml"),
    ("With no cluster", "plan --from must-gather/"),
    ("Adopt the masters, and replace none", "opt-in --wait"),
    ("Take over from the ControlPlaneMachineSet", "opt-in --from-cpms --wait"),
    (
        "Print a ControlPlane for Git that does the same",
        "opt-in --from-cpms --dry-run -o yaml > controlplane.yaml",
    ),
    ("Leave the masters running with no controller", "opt-out --wait"),
    ("Give them to a ControlPlaneMachineSet", "opt-out --to-cpms"),
    ("See what would happen", "resize m6i.2xlarge --dry-run"),
    ("In a script", "resize m6i.2xlarge --yes --wait --timeout 3h"),
    ("On vSphere", "resize --cpu 8 --memory 32Gi"),
    ("Add two masters", "scale 5 --wait"),
    ("The master in slot 1", "replace 1 --wait"),
    ("The one in a retirement notice", "replace i-0123456789abcdef0 --reason 'retired by AWS'"),
    ("Every master, in turn", "replace --all --wait"),
    ("After `kubectl patch`", "wait --timeout 3h"),
    ("After a push to Git, for one wave", "wait -f controlplane.yaml --contexts 'canary-*' --timeout 3h"),
    ("Once the cloud has the size again", "retry --wait"),
    ("Stop a resize, and keep the masters that it has made", "cancel --wait"),
    ("Go back to the size before", "undo --wait"),
    ("Hold changes, and keep repairing", "pause --rollout"),
    ("Hold repair too, and wait until nothing is under way", "pause --wait"),
    ("Go on with the rollout", "resume --wait"),
    ("Do not wait for Saturday's window", "start-now --wait"),
    ("What happened last night?", "history"),
    ("Print the steps", "recover"),
    ("On a machine that has never reached the cluster", "recover --from must-gather/"),
    ("Install or upgrade", "install --image registry.example.com/quorate"),
    (
        "Print the objects for Git, with no cluster",
        "install --image registry.example.com/quorate --openshift 4.19 --dry-run -o yaml",
    ),
    ("See what would be deleted", "uninstall --dry-run"),
    ("Save a bundle for a bug report", "gather bundle/"),
    ("On your own machine, as the only controller", "run --leader-elect=false"),
    ("Install only the kinds", "crd | kubectl apply --server-side -f -"),
    ("For bash", "completion bash > ~/.local/share/bash-completion/completions/quorate"),
];

pub fn add_to(program: Command) -> Command {
    program.mut_subcommands(|command| {
        let own = EXAMPLES.iter().filter(|(_, words)| words.split(' ').next() == Some(command.get_name()));
        let lines: String =
            own.map(|(purpose, words)| format!("\n  # {purpose}\n  quorate {words}")).collect();
        command.after_help(format!("Examples:{lines}"))
    })
}
