//! The subcommands.

pub mod gather;
pub mod history;
pub mod install;
pub mod opt_in;
pub mod opt_out;
pub mod pause;
pub mod plan;
pub mod recover;
pub mod run;
pub mod scale;
pub mod status;
pub mod steer;
pub mod uninstall;
pub mod withdraw;

mod dimensions;
mod find;
mod overload;
