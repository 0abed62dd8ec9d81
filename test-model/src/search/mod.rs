//! The events between states, and three ways to follow them: all orders, random orders and the usual order.

pub mod event;
pub mod explore;
pub mod risk;
pub mod scenarios;
pub mod simulate;
mod symmetry;
pub mod table;
pub mod timetable;
