//! One state of the model. The layers above give `World` the methods that change it.

pub mod host;
pub mod revisions;
pub mod settings;
pub mod site;
pub mod stored;
pub mod world;
