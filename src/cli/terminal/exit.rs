/// How a command ended, short of an error. The numbers are a contract.
#[derive(Clone, Copy, PartialEq, serde::Serialize)]
pub enum Exit {
    Done = 0,
    Refused = 3,
    RolledBack = 4,
    TimedOut = 5,
    /// For `--check`.
    NotWell = 6,
    Interrupted = 130,
}
