//! What a person should know of the number of masters.

use crate::plan::{facts::Facts, terms::Reason};

const UNDOCUMENTED: &str = "Red Hat documents growing to five masters on bare metal only, from OpenShift 4.17, and \
                            documents shrinking nowhere.";
const FOUR: &str = "Four masters can lose only one, as three can, and have one more that may fail. Three or five are \
                    better.";

pub fn all(facts: &Facts) -> impl Iterator<Item = (Reason, String)> {
    let now = facts.live_slots().len();
    let then = facts.scaling.replicas.filter(|_| facts.scaling.rollback().is_none()).unwrap_or(now);
    let above = facts.installed_count().filter(|installed| then > *installed).map(|installed| {
        let message = format!(
            "This cluster was installed with {installed} masters. With more, etcd's operator lets a healthy master whose \
             Machine is deleted go at once, before it has a successor. `quorate replace` makes the successor first."
        );
        (Reason::AboveInstalledCount, message)
    });
    let is_known = now > 0 && !facts.is_opting_out();
    let is_idle = facts.ledger.last_report.replacement.is_none();
    let undocumented = (now != then).then(|| (Reason::UndocumentedScaling, UNDOCUMENTED.into()));
    let four = (now == 4 && is_idle).then(|| (Reason::FourMasters, FOUR.into()));
    [undocumented, above, four].into_iter().flatten().filter(move |_| is_known)
}
