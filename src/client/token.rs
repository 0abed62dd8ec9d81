//! A bearer token that can change while a command runs.

use std::{path::PathBuf, sync::Mutex};

use anyhow::{Context, Result, ensure};
use chrono::{TimeDelta, Utc};
use http::HeaderValue;
use quorate_api::Time;
use tokio::time::Instant;

use super::{
    REQUEST_TIMEOUT, lock,
    plugin::{Credential, Plugin, Terminal},
};

const RENEWED_BEFORE: TimeDelta = TimeDelta::seconds(5);

pub enum Token {
    /// Replaces kube's reader, which sends the file's final newline as part of the token, and times its next read by
    /// the wall clock, which can step back.
    File { path: PathBuf, last: Mutex<HeaderValue> },
    /// With when it expires.
    Plugin { plugin: Box<Plugin>, last: tokio::sync::Mutex<(HeaderValue, Option<Time>)> },
}

impl Token {
    pub fn in_file(path: PathBuf) -> Result<Self> {
        let first = read(&path).with_context(|| format!("cannot read a token from {}", path.display()))?;
        Ok(Self::File { path, last: Mutex::new(first) })
    }

    /// Later runs come in the middle of a command, so they do not ask.
    pub fn of_plugin(mut plugin: Plugin, first: &Credential) -> Result<Self> {
        if plugin.terminal == Terminal::Lent {
            plugin.terminal = Terminal::Kept;
        }
        Ok(Self::Plugin { plugin: plugin.into(), last: of_credential(first)?.into() })
    }

    pub async fn header(&self) -> Result<HeaderValue> {
        match self {
            // As with kubectl, the last token serves while the file cannot be read.
            Self::File { path, last } => {
                let mut last = lock(last);
                read(path).into_iter().for_each(|value| *last = value);
                Ok(last.clone())
            }
            Self::Plugin { plugin, last } => {
                let mut last = last.lock().await;
                if last.1.is_some_and(|expiry| expiry - Utc::now() < RENEWED_BEFORE) {
                    *last = of_credential(&plugin.run(Instant::now() + REQUEST_TIMEOUT).await?)?;
                }
                Ok(last.0.clone())
            }
        }
    }

    /// The API server has refused it, so a plugin is asked again.
    pub async fn expire(&self, refused: &HeaderValue) {
        if let Self::Plugin { last, .. } = self {
            let mut last = last.lock().await;
            last.1 = if last.0 == refused { Some(Utc::now()) } else { last.1 };
        }
    }
}

fn of_credential(credential: &Credential) -> Result<(HeaderValue, Option<Time>)> {
    let token = bearer(credential.token.as_deref().unwrap_or_default());
    Ok((token.context("the login plugin's token cannot be sent")?, credential.expiration_timestamp))
}

fn read(path: &PathBuf) -> Result<HeaderValue> {
    bearer(&std::fs::read_to_string(path)?)
}

fn bearer(token: &str) -> Result<HeaderValue> {
    ensure!(!token.trim().is_empty(), "it is empty");
    let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))?;
    value.set_sensitive(true);
    Ok(value)
}
