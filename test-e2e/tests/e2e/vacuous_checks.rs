//! The checks that nothing happens must not pass only because quorate did not run.

use quorate_e2e::{Config, Signal};
use serde_json::json;
use tokio::time::timeout;

use crate::support::rig::*;

#[tokio::test]
async fn no_check_passes_while_quorate_is_frozen() {
    let rig = Rig::adopted(Config::light(), json!({})).await;
    rig.wait_until_idle().await;

    rig.quorate.signal(Signal::STOP);
    let (untouched, idle) = tokio::join!(
        timeout(A_WHILE * 4, rig.assert_untouched()),
        timeout(A_WHILE * 4, rig.wait_until_idle())
    );
    assert!(untouched.is_err() && idle.is_err(), "{untouched:?} {idle:?}");

    rig.quorate.signal(Signal::CONT);
    rig.assert_untouched().await;
}
