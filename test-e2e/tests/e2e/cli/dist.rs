//! The command line as people get it. `make test-dist` installs it outside the checkout, and runs these.

use quorate_e2e::program;

use super::*;
use crate::support::rig::*;

fn prefix(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} names where quorate is installed")).into()
}

/// The same binary is the command line and the pods' image. `launcher` is how a person starts it.
async fn installs_and_opts_in(prefix: &Path, launcher: &[&str]) {
    let sandbox = Config::light().running_pods_of(prefix.join("bin/quorate")).start().await;
    for line in ["install --image registry.example.com/quorate --yes", "opt-in --yes --wait"] {
        let mut command = Command::new("/usr/bin/env");
        command.arg(format!("PATH={}", prefix.join("bin").display())).args(launcher).args(words(line));
        Session::start(command.current_dir(prefix), Some(&sandbox)).end(0).await;
    }
    sandbox.wait_for("the adoption", |cluster| cluster.is_whole(3)).await;
}

#[tokio::test]
#[ignore = "needs QUORATE_FROM_ARCHIVE"]
async fn from_the_archive_it_completes_and_opts_in_as_a_kubectl_plugin() {
    let prefix = prefix("QUORATE_FROM_ARCHIVE");
    for path in [
        "bash-completion/completions/quorate",
        "zsh/site-functions/_quorate",
        "fish/vendor_completions.d/quorate.fish",
    ] {
        assert!(
            std::fs::read_to_string(prefix.join("share").join(path)).unwrap().contains("uninstall"),
            "{path}"
        );
    }
    installs_and_opts_in(&prefix, &[program("kubectl").unwrap().to_str().unwrap(), "quorate"]).await;
}

#[tokio::test]
#[ignore = "needs QUORATE_FROM_CARGO"]
async fn from_cargo_install_it_opts_in() {
    installs_and_opts_in(&prefix("QUORATE_FROM_CARGO"), &["quorate"]).await;
}
