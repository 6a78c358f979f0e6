//! Setting a project up, and looking after this machine: `init`, `doctor`, `clean` and `demo`.

mod agent_files;
mod clean;
mod demo;
mod doctor;
pub mod doctor_report;
mod init;

pub use clean::clean;
pub use demo::demo;
pub use doctor::doctor;
pub use init::{InitArgs, init};
