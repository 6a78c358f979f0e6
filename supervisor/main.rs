//! The supervisor runs processes inside a sandbox on behalf of `cargo keep`, which sends it the requests
//! in `protocol.rs`. When its input closes, it ends all that it started and exits.
//!
//! The sandbox's own rustc compiles it, in edition 2021, so it uses only std and must build on Rust 1.60.
//! Cargo builds it as the test target `supervisor`, where the attributes below make clippy check that.

#[clippy::msrv = "1.60"]
mod cache;
#[clippy::msrv = "1.60"]
mod event_loop;
#[clippy::msrv = "1.60"]
mod files;
#[clippy::msrv = "1.60"]
mod limits;
#[clippy::msrv = "1.60"]
mod process;
#[clippy::msrv = "1.60"]
mod protocol;
#[clippy::msrv = "1.60"]
mod sockets;
#[clippy::msrv = "1.60"]
mod system;
#[cfg(test)]
mod tests;
#[clippy::msrv = "1.60"]
mod watch;

fn main() {
    event_loop::run();
}
