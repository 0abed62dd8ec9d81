//! Which cluster a screen, a prompt or a document is about.

use std::fmt;

use serde::Serialize;

use super::last_seen::LastSeen;
use crate::{
    client::Connection,
    model::{CLUSTER_LABEL, Snapshot},
};

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    /// None for files, and for a pod's own account.
    pub context: Option<String>,
    /// None for files.
    pub server: Option<String>,
    pub infrastructure_name: Option<String>,
    /// The flags that chose the cluster, which a command that is advised needs too.
    #[serde(skip)]
    pub flags: Vec<String>,
}

impl Identity {
    /// What the kubeconfig says, with the name that was last seen there, if any.
    pub fn of(connection: &Connection) -> Self {
        let kubeconfig =
            connection.kubeconfig.iter().map(|path| ["--kubeconfig".into(), path.display().to_string()]);
        let context = connection.context.iter().map(|name| ["--context".into(), name.clone()]);
        Self {
            context: connection.context_name().map(Into::into),
            server: connection.server().map(without_login),
            infrastructure_name: LastSeen::load(connection)
                .ok()
                .map(|seen| seen.cluster)
                .filter(|it| !it.is_empty()),
            flags: kubeconfig.chain(context).flatten().collect(),
        }
    }

    /// The masters carry the name too, for when the Infrastructure cannot be read.
    pub fn named_by(self, snapshot: &Snapshot) -> Self {
        let own = snapshot.infrastructure.iter().flatten().map(|it| it.status.infrastructure_name.as_str());
        let labelled = snapshot.machines.iter().flatten().filter_map(|it| it.metadata.label(CLUSTER_LABEL));
        Self {
            infrastructure_name: own.chain(labelled).find(|name| !name.is_empty()).map(Into::into),
            ..self
        }
    }

    /// Makes a command act on this cluster, and not on the kubeconfig's current one.
    pub fn with_flags(&self, command: &str) -> String {
        // Quoting fails only on a NUL, which no argument holds.
        let flags = shlex::try_join(self.flags.iter().map(String::as_str)).unwrap_or_default();
        match command.split_once(' ') {
            Some((program @ ("quorate" | "kubectl"), rest)) if !flags.is_empty() => {
                format!("{program} {flags} {}", rest.replace("| kubectl ", &format!("| kubectl {flags} ")))
            }
            _ => command.into(),
        }
    }

    /// The same for the commands that a message has in backticks.
    pub fn with_flags_within(&self, message: &str) -> String {
        let flag_if_quoted =
            |(index, part): (usize, &str)| if index % 2 == 1 { self.with_flags(part) } else { part.into() };
        message.split('`').enumerate().map(flag_if_quoted).collect::<Vec<_>>().join("`")
    }
}

/// As in `Cluster prod-x7k2p (context prod, https://api.prod.example.com:6443)`.
impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.infrastructure_name.as_deref().unwrap_or("of unknown name");
        match (&self.context, &self.server) {
            (Some(context), Some(server)) => write!(f, "Cluster {name} (context {context}, {server})"),
            (Some(context), None) => write!(f, "Cluster {name} (context {context})"),
            (None, Some(server)) => write!(f, "Cluster {name} (this pod's account, {server})"),
            (None, None) => write!(f, "Cluster {name} (from files)"),
        }
    }
}

/// A kubeconfig's URL can hold a user and a password.
pub fn without_login(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let authority = rest.split('/').next().unwrap_or_default();
    format!("{scheme}{}", rest[authority.rfind('@').map_or(0, |at| at + 1)..].trim_end_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_shown_without_its_login() {
        assert_eq!(without_login("https://me:p@ss@api.example.com:6443/"), "https://api.example.com:6443");
        assert_eq!(without_login("https://proxy.example.com/k8s/a@b"), "https://proxy.example.com/k8s/a@b");
    }

    #[test]
    fn an_advised_command_keeps_to_the_cluster_that_the_flags_chose() {
        let chosen = Identity { flags: vec!["--context".into(), "a b".into()], ..Identity::default() };
        assert_eq!(chosen.with_flags("quorate resume"), "quorate --context 'a b' resume");
        assert_eq!(
            chosen.with_flags("quorate crd | kubectl apply -f -"),
            "quorate --context 'a b' crd | kubectl --context 'a b' apply -f -"
        );
        assert_eq!(chosen.with_flags_within("Run `quorate retry`."), "Run `quorate --context 'a b' retry`.");
        assert_eq!(Identity::default().with_flags("quorate resume"), "quorate resume");
    }
}
