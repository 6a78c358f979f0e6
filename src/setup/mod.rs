//! Sets a project up, and looks after this machine: `init`, `doctor`, `clean` and `demo`.

mod agent_files;
mod clean;
mod demo;
mod doctor;
mod init;
mod push_hook;
mod workflow;

pub use clean::clean;
pub use demo::demo;
pub use doctor::{DoctorReport, doctor};
pub use init::{InitArgs, init};
