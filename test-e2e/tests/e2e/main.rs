//! Every end-to-end test, in one binary because linking is slow. `--skip stacked` selects the light ones.

mod support;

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
mod load;
mod machine_sets;
mod manifests;
mod misbehaving;
mod monitoring;
mod oldest;
mod on_premises;
mod openshift;
mod opt_out;
mod ordinary_days;
mod practice;
mod repair;
mod resizing;
mod revisions;
mod samples;
mod sandbox;
mod scaling;
mod stacked;
mod stalls;
mod upgrade;
mod watches;
