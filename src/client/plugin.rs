//! Runs a kubeconfig's login plugin. kube's own runner blocks its thread for as long as the plugin likes, and puts what
//! a failing one printed in its error.

use std::{
    io::{IsTerminal, stderr, stdin},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use kube::config::{ExecConfig, ExecInteractiveMode};
use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessSession};
use quorate_api::Time;
use serde::Deserialize;
use serde_json::json;
use tokio::{io::AsyncReadExt, time::Instant};

const TIME_TO_LOG_IN: Duration = Duration::from_secs(5 * 60);
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// What a plugin gets of the terminal.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Terminal {
    /// It may ask a person, if there is one, and then has minutes whatever the deadline.
    #[default]
    Lent,
    /// It gets no input, and Ctrl-C still reaches it.
    Kept,
    /// It cannot open `/dev/tty` either. The caller must end by dropping its futures, which ends all that it started.
    Hidden,
}

pub struct Plugin {
    pub config: ExecConfig,
    pub terminal: Terminal,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Credential {
    pub token: Option<String>,
    pub client_certificate_data: Option<String>,
    pub client_key_data: Option<String>,
    pub expiration_timestamp: Option<Time>,
}

#[derive(Deserialize)]
struct Answer {
    status: Credential,
}

/// Killed when it is dropped, unless it has ended. One that has may have left an agent running on purpose.
struct Running(Option<Box<dyn ChildWrapper>>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.iter_mut().for_each(|child| drop(child.start_kill()));
    }
}

impl Plugin {
    /// No error holds anything that it printed, or its arguments, since either can be a token.
    pub async fn run(&self, deadline: Instant) -> Result<Credential> {
        let program =
            self.config.command.as_deref().context("the kubeconfig's login plugin has no command")?;
        let may_ask = self.terminal == Terminal::Lent
            && self.config.interactive_mode != Some(ExecInteractiveMode::Never)
            && stdin().is_terminal()
            && stderr().is_terminal();
        let deadline = if may_ask { Instant::now() + TIME_TO_LOG_IN } else { deadline };
        let outcome = tokio::time::timeout_at(deadline, self.ask(program, may_ask)).await;
        outcome.unwrap_or_else(|_| Err(anyhow!("gave no answer in time"))).map_err(|error| {
            anyhow!("The login plugin {program} {error:#}. Run it by hand, or use a kubeconfig with a certificate.")
        })
    }

    async fn ask(&self, program: &str, may_ask: bool) -> Result<Credential> {
        let config = &self.config;
        let spec = json!({"interactive": may_ask, "cluster": config.cluster});
        let request = json!({"apiVersion": config.api_version, "kind": "ExecCredential", "spec": spec});
        let variables = config.env.iter().flatten().filter_map(|it| it.get("name").zip(it.get("value")));
        let lent = || if may_ask { Stdio::inherit() } else { Stdio::null() };
        let mut command = CommandWrap::with_new(program, |command| {
            command
                .args(config.args.iter().flatten())
                .envs(variables)
                .env("KUBERNETES_EXEC_INFO", request.to_string());
            command.stdin(lent()).stderr(lent()).stdout(Stdio::piped());
        });
        if self.terminal == Terminal::Hidden {
            command.wrap(ProcessSession);
        }
        let (mut running, mut printed) = (Running(None), Vec::new());
        let child = running.0.insert(command.spawn().context("cannot be started")?);
        let output = child.stdout().take().context("has no output")?;
        output.take(MAX_OUTPUT_BYTES).read_to_end(&mut printed).await.context("cannot be read")?;
        let status = child.inner_mut().wait().await.context("was lost")?;
        ensure!(status.success(), "ended with {status}");
        running.0 = None;
        let credential = serde_json::from_slice::<Answer>(&printed).ok().map(|answer| answer.status);
        credential
            .filter(|it| it.token.is_some() || it.client_key_data.is_some())
            .context("printed no ExecCredential")
    }
}
