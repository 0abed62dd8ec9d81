//! The subcommands.

pub mod gather;
pub mod history;
pub mod install;
pub mod opt_in;
pub mod opt_out;
pub mod pause;
pub mod plan;
pub mod recover;
pub mod replace;
pub mod resize;
pub mod retry;
pub mod run;
pub mod scale;
pub mod status;
pub mod uninstall;
pub mod withdraw;
