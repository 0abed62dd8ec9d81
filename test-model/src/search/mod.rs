//! The events between states, and the ways to follow them: all orders, random orders and the usual order.

pub mod event;
pub mod explore;
pub mod risk;
pub mod scenarios;
pub mod simulate;
pub mod sweep;
mod symmetry;
pub mod table;
pub mod timetable;
