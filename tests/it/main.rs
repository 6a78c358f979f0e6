//! The program, tried from outside against real git, cargo and Docker.
//!
//! A test that needs a container engine or another tool says that it was skipped when there is none. With
//! `CARGO_KEEP_TEST_REQUIRE_ALL` set, as in CI, it fails instead.

mod support;

mod add;
mod basics;
mod edits;
mod engines;
mod faults;
mod flake;
mod greens;
mod history;
mod hook;
mod isolation;
mod layouts;
mod notices;
mod random_histories;
mod services;
mod sharing;
mod signing;
mod suite;
mod teams;
mod terminal;
mod upkeep;
