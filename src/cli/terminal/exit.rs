/// How a command ended, short of an error. The numbers are a contract.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub enum Exit {
    Done = 0,
    /// A cluster of a fleet could not be read.
    Failed = 1,
    Refused = 3,
    RolledBack = 4,
    TimedOut = 5,
    /// For `--check`.
    NotWell = 6,
    Interrupted = 130,
}
