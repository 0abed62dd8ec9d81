//! What several files of tests share. No test is here, and no file with tests is imported.

pub mod following;
pub mod haproxy;
pub mod machine_sets;
pub mod manifests;
pub mod on_premises;
pub mod rig;
pub mod workers_check;
