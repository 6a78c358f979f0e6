/// Added to the copy by `cargo keep`. It uses no macro, since the code under test could replace one, and it
/// must build in every edition, in a `no_std` crate and on Rust 1.60.
#[cfg(test)]
pub(crate) mod __keep {
    extern crate std;
    use self::std::io::Write;
    use self::std::prelude::v1::*;
    use self::std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

    const UNREACHED: AtomicBool = AtomicBool::new(false);
    static REACHED: [AtomicBool; 1 << 14] = [UNREACHED; 1 << 14];
    static HIGHEST: AtomicUsize = AtomicUsize::new(0);
    static LATEST: AtomicUsize = AtomicUsize::new(0);

    /// Notes that the check on `line` is next. It does not allocate, since a test may count allocations.
    pub fn reach(line: usize) {
        if let Some(reached) = REACHED.get(line) {
            reached.store(true, Ordering::Relaxed);
            HIGHEST.fetch_max(line, Ordering::Relaxed);
            LATEST.store(line, Ordering::Relaxed);
        }
    }

    /// Runs after the test, in the same process. Prints this run's token backwards, `!NAME` for each of
    /// `probes` that fails to panic, and the lines that were reached.
    pub fn finish(probes: &[(&str, fn())]) {
        // The test may have left a hook that exits.
        drop(std::panic::take_hook());
        std::panic::set_hook(Box::new(|_| {}));
        let mut report = String::from("\n");
        report.extend(std::env::args().last().unwrap_or_default().chars().rev());
        for &(name, probe) in probes {
            if std::panic::catch_unwind(probe).is_ok() {
                report.push_str(" !");
                report.push_str(name);
            }
        }
        let latest = LATEST.load(Ordering::Relaxed);
        let earlier = (1..HIGHEST.load(Ordering::Relaxed) + 1).filter(|line| *line != latest);
        for line in
            earlier.chain(Some(latest)).filter(|line| REACHED[*line].load(Ordering::Relaxed))
        {
            report.push(' ');
            report.push_str(&line.to_string());
        }
        report.push('\n');
        let _ = std::io::stdout().write_all(report.as_bytes());
    }
}
