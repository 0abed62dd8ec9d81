//! Refuses a list that is older than what has been seen of its kind, as from a proxy that caches. Planned from, it
//! could show a master as healthy that has died since, or no set where there is one.

use std::{collections::BTreeMap, sync::Mutex, time::Duration};

use tokio::time::Instant;

use super::{Resource, lock};

/// Restoring etcd from a backup really does lower the versions. If every list is older for this long, that is assumed.
const RESTORE_SHOWS_AFTER: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Freshness(Mutex<BTreeMap<Resource, Seen>>);

#[derive(Default)]
struct Seen {
    newest: u64,
    /// Since when every list has been older than that.
    behind_since: Option<Instant>,
}

impl Freshness {
    /// Call it before sending a list. A newer version may be noted while that list is on its way, and must not fail it.
    pub fn newest(&self, resource: Resource) -> u64 {
        lock(&self.0).get(&resource).map_or(0, |seen| seen.newest)
    }

    pub fn note(&self, resource: Resource, version: &str) {
        let mut all = lock(&self.0);
        let seen = all.entry(resource).or_default();
        seen.newest = seen.newest.max(version.parse().unwrap_or_default());
    }

    pub fn accepts_list(&self, resource: Resource, version: &str, expected: u64, now: Instant) -> bool {
        let Ok(version) = version.parse::<u64>() else { return true };
        let mut all = lock(&self.0);
        let seen = all.entry(resource).or_default();
        let newest = match version >= expected {
            true => seen.newest.max(version),
            false if now - *seen.behind_since.get_or_insert(now) >= RESTORE_SHOWS_AFTER => version,
            false => return false,
        };
        *seen = Seen { newest, behind_since: None };
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_older_list_is_refused_until_nothing_else_has_come_for_long() {
        let (freshness, kind, start) = (Freshness::default(), Resource::MACHINES, Instant::now());
        let accepts = |version, seconds| {
            freshness.accepts_list(
                kind,
                version,
                freshness.newest(kind),
                start + Duration::from_secs(seconds),
            )
        };
        freshness.note(kind, "50");
        let answers = [("49", 0), ("50", 1), ("7", 20), ("8", 49), ("9", 50), ("9", 51), ("8", 52)];
        assert_eq!(
            answers.map(|(version, at)| accepts(version, at)),
            [false, true, false, false, true, true, false]
        );
    }
}
