//! Carries a command from a second terminal to the sandbox that is up. The socket is in the sandbox's folder, so only
//! its owner reaches it, and it works while the API is down.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use clap::Parser;
use futures::StreamExt;
use quorate_e2e::Sandbox;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use crate::faults::{self, Fault};

pub const FOLDER_VARIABLE: &str = "QUORATE_SANDBOX";
const SOCKET: &str = "control";

#[derive(Parser)]
struct Request {
    #[command(subcommand)]
    fault: Fault,
}

pub fn listen(sandbox: &Sandbox) -> Result<UnixListener> {
    let path = sandbox.folder().join(SOCKET);
    UnixListener::bind(&path)
        .with_context(|| format!("listen on {}; a shorter TMPDIR may help", path.display()))
}

pub async fn serve(listener: &UnixListener, sandbox: &Sandbox) {
    let callers = futures::stream::repeat(()).then(|()| listener.accept());
    // A caller that goes away is no concern of the sandbox's.
    callers
        .for_each_concurrent(None, async |caller| drop(answer(caller.map(|it| it.0), sandbox).await))
        .await;
}

async fn answer(caller: std::io::Result<UnixStream>, sandbox: &Sandbox) -> Result<()> {
    let (mut caller, mut request) = (caller?, String::new());
    caller.read_to_string(&mut request).await?;
    let Request { fault } = Request::try_parse_from(serde_json::from_str::<Vec<String>>(&request)?)?;
    let reply = faults::cause(sandbox, fault).await.map_err(|error| format!("{error:#}"));
    Ok(caller.write_all(&serde_json::to_vec(&reply)?).await?)
}

/// Hands this process's own command line to the sandbox, and prints the reply.
pub async fn send() -> Result<()> {
    const REMEDY: &str = "run `make sandbox`, and then here the `source` line that it prints";
    let folder = std::env::var_os(FOLDER_VARIABLE)
        .with_context(|| format!("{FOLDER_VARIABLE} is not set; {REMEDY}"))?;
    let stream = UnixStream::connect(Path::new(&folder).join(SOCKET)).await;
    let mut stream = stream.with_context(|| format!("no sandbox is up in {folder:?}; {REMEDY}"))?;
    let words: Vec<_> = std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    stream.write_all(&serde_json::to_vec(&words)?).await?;
    stream.shutdown().await?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply).await?;
    let reply: Result<String, String> =
        serde_json::from_str(&reply).context("the sandbox ended before it answered")?;
    println!("{}", printable(&reply.map_err(|error| anyhow!(printable(&error)))?));
    Ok(())
}

fn printable(text: &str) -> String {
    let shown = |letter: char| match letter.is_control() && letter != '\n' {
        true => letter.escape_unicode().to_string(),
        false => letter.into(),
    };
    text.chars().map(shown).collect()
}
