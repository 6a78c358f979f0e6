//! Limits on memory and processes, for a sandbox that has no control group. The supervisor measures all that it
//! has started, and kills what takes the most.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::system::{self, ProcessFacts};

const INTERVAL: Duration = Duration::from_millis(50);

pub struct Limits {
    memory_kib: u64,
    threads: u64,
    next_check: Instant,
    /// Whether the last check found too much memory in use.
    was_over: bool,
}

impl Limits {
    /// Reads the limits from the arguments, if there are any: MiB of memory, then the number of threads.
    pub fn from_args() -> Option<Self> {
        let mut numbers = std::env::args().skip(1).filter_map(|arg| arg.parse::<u64>().ok());
        let (memory_kib, threads) = (numbers.next()? << 10, numbers.next()?);
        Some(Self { memory_kib, threads, next_check: Instant::now() + INTERVAL, was_over: false })
    }

    pub fn enforce(&mut self) {
        let started = Instant::now();
        if started < self.next_check {
            return;
        }
        let processes = descendants();
        let measure = |file: &str, fields: [&str; 2]| -> BTreeMap<i32, u64> {
            processes.iter().map(|it| (it.pid, kib(it.pid, file, fields).unwrap_or(0))).collect()
        };
        // This is quick, but counts shared pages again for each process, as in a child that has yet to exec.
        let is_over =
            measure("status", ["RssAnon:", "VmSwap:"]).values().sum::<u64>() > self.memory_kib;
        if std::mem::replace(&mut self.was_over, is_over) && is_over {
            kill_largest(measure("smaps_rollup", ["Pss_Anon:", "SwapPss:"]), self.memory_kib);
        }
        let mut threads = BTreeMap::new();
        processes.iter().for_each(|it| *threads.entry(-it.group).or_insert(0) += it.threads);
        kill_largest(threads, self.threads);
        // On a machine with many processes, measuring must not take much of a CPU.
        self.next_check = started + (started.elapsed() * 50).clamp(INTERVAL, INTERVAL * 5);
    }
}

/// Kills processes or groups until what the rest use is within `limit`.
fn kill_largest(used: BTreeMap<i32, u64>, limit: u64) {
    let mut used: Vec<(u64, i32)> = used.into_iter().map(|(id, amount)| (amount, id)).collect();
    used.sort_unstable();
    let mut total = 0;
    for (amount, id) in used {
        total += amount;
        if total > limit {
            system::kill(id);
        }
    }
}

fn descendants() -> Vec<ProcessFacts> {
    let mut children: BTreeMap<i32, Vec<ProcessFacts>> = BTreeMap::new();
    system::processes().for_each(|it| children.entry(it.parent).or_default().push(it));
    let mut found = children.remove(&(std::process::id() as i32)).unwrap_or_default();
    let mut next = 0;
    while let Some(pid) = found.get(next).map(|process| process.pid) {
        found.extend(children.remove(&pid).unwrap_or_default());
        next += 1;
    }
    found
}

/// Adds up two fields of one of a process's files in `/proc`.
fn kib(pid: i32, file: &str, fields: [&str; 2]) -> Option<u64> {
    let status = std::fs::read(format!("/proc/{}/{}", pid, file)).ok()?;
    let amount = |line: &str| -> Option<u64> {
        let value = fields.iter().find_map(|field| line.strip_prefix(field))?;
        value.split_whitespace().next()?.parse().ok()
    };
    Some(String::from_utf8_lossy(&status).lines().filter_map(amount).sum())
}
