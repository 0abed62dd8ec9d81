//! What a sandbox knows at one moment, and what it has seen so far. Nothing here sends a request.

pub mod cache;
pub mod cluster;
pub mod faults;
pub mod hardware;
pub mod instance;
pub mod member;
pub mod observer;
pub mod operand;
pub mod switches;
pub mod trace;
