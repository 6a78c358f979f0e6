//! The program, tried from outside against real git, cargo and Docker.
//!
//! A test that needs a container engine or another tool says that it was skipped when there is none. With
//! `CARGO_KEEP_TEST_REQUIRE_ALL` set, as in CI, it fails instead.

mod support;

mod add;
mod agent_hooks;
mod basics;
mod branches;
mod causes;
mod ci_jobs;
mod debug_log;
mod edits;
mod engines;
mod everyday;
mod faults;
mod flake;
mod freshness;
mod greens;
mod history;
mod hook;
mod in_place;
mod in_place_commands;
mod in_place_proof;
mod input;
mod isolation;
mod layouts;
mod limits;
mod logs;
mod lost_work;
mod manual;
mod mcp;
mod native;
mod nearby;
mod notices;
mod output;
mod parity;
mod pinning;
mod random_histories;
mod repair;
mod review;
mod reviewer;
mod services;
mod sharing;
mod signing;
mod suggestions;
mod suite;
mod teams;
mod terminal;
mod text;
mod upgrade;
mod upkeep;
