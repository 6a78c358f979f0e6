//! The port of each service, and the environment variables and placeholders that name it.

use std::collections::BTreeMap;
use std::net::TcpListener;

use anyhow::{Context as _, Result};

use crate::runner::RunContext;
use crate::store::config::services::{Service, address_variable};

pub const HOST: &str = "127.0.0.1";
/// Below the ports that the kernel hands out, and above the well-known ones.
const FIRST_CHOSEN: u16 = 21000;

pub type Ports = BTreeMap<String, u16>;

/// On a network of its own the choice is the same each time, so that a failure reads the same each time.
pub fn choose_ports(context: &RunContext<'_>) -> Result<Ports> {
    let services = &context.config.services;
    let is_contained = context.sandbox.info().environment.is_contained();
    let mut unclaimed = (FIRST_CHOSEN..u16::MAX)
        .filter(|port| services.values().all(|service| service.port != Some(*port)));
    // Each is held until all are chosen, so that no two are the same.
    let mut held = Vec::new();
    let mut choose = || {
        if is_contained {
            return unclaimed.next().context("there are more services than ports");
        }
        let listener = TcpListener::bind((HOST, 0)).context("cannot find a free port")?;
        let port = listener.local_addr()?.port();
        held.push(listener);
        Ok(port)
    };
    let with_port = |(name, service): (&String, &Service)| {
        Ok((name.clone(), service.port.map_or_else(&mut choose, Ok)?))
    };
    services.iter().map(with_port).collect()
}

/// The environment variables that tell tests of a service at `port`.
pub fn variables(name: &str, service: &Service, port: u16) -> Vec<(String, String)> {
    let address = (address_variable(name), format!("{HOST}:{port}"));
    [address].into_iter().chain(fill_values(&service.provides, port)).collect()
}

fn fill(text: &str, port: u16) -> String {
    text.replace("{host}", HOST).replace("{port}", &port.to_string())
}

pub fn fill_all(words: &[String], port: u16) -> Vec<String> {
    words.iter().map(|word| fill(word, port)).collect()
}

pub fn fill_values(variables: &BTreeMap<String, String>, port: u16) -> Vec<(String, String)> {
    variables.iter().map(|(name, value)| (name.clone(), fill(value, port))).collect()
}
