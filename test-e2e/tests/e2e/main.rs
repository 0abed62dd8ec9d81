//! Every end-to-end test, in one binary because linking is slow. `--skip stacked` selects the light ones.

mod acceptance;
mod adoption;
mod bad_input;
mod balancers;
mod bench;
mod cli;
mod crashes;
mod following;
mod gate;
mod haproxy;
mod health_check;
mod image;
mod leadership;
mod machine_sets;
mod manifests;
mod monitoring;
mod oldest;
mod opt_out;
mod repair;
mod resizing;
mod rig;
mod samples;
mod sandbox;
mod stacked;
mod upgrade;
mod watches;
