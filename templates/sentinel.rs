/// Added to the copy by `cargo keep`. It uses no macro, since the code under test could replace one, and it
/// must build in every edition, in a `no_std` crate and on Rust 1.60. It is compiled after every change, so it
/// also does without iterator adapters and other generic code.
#[cfg(test)]
pub(crate) mod __keep {
    extern crate std;
    use self::std::io::Write;
    use self::std::mem::forget;
    use self::std::prelude::v1::*;
    use self::std::sync::atomic::{AtomicUsize, Ordering};

    const LINES: usize = 1 << 14;
    const UNREACHED: AtomicUsize = AtomicUsize::new(0);
    static REACHED: [AtomicUsize; LINES] = [UNREACHED; LINES];
    static LATEST: AtomicUsize = AtomicUsize::new(0);

    /// Notes that the check on `line` is next. It does not allocate, since a test may count allocations.
    pub fn reach(line: usize) {
        if line < LINES {
            REACHED[line].store(1, Ordering::Relaxed);
            LATEST.store(line, Ordering::Relaxed);
        }
    }

    /// One line of output, which must be written in one piece.
    struct Report([u8; 8 * LINES], usize);

    impl Report {
        fn push(&mut self, byte: u8) {
            self.0[self.1] = byte;
            self.1 += 1;
        }

        fn push_digits(&mut self, number: usize) {
            if number > 9 {
                self.push_digits(number / 10);
            }
            self.push(b'0' + (number % 10) as u8);
        }
    }

    /// Runs after the test, in the same process. Prints this run's token backwards, `!NAME` for each of
    /// `probes` that fails to panic, and the lines that were reached, the latest last.
    pub fn finish(mut probes: &[(&str, fn())]) {
        // The test may have left a hook that exits.
        std::panic::set_hook(Box::new(|_| {}));
        let mut report = Report([b'\n'; 8 * LINES], 1);
        let mut arguments = std::env::args();
        let last = arguments.next_back();
        if let Some(token) = &last {
            let mut bytes = token.as_bytes();
            while let [rest @ .., byte] = bytes {
                report.push(*byte);
                bytes = rest;
            }
        }
        while let [(name, probe), rest @ ..] = probes {
            if let Ok(()) = std::panic::catch_unwind(*probe) {
                report.push(b' ');
                report.push(b'!');
                let mut bytes = name.as_bytes();
                while let [byte, rest @ ..] = bytes {
                    report.push(*byte);
                    bytes = rest;
                }
            }
            probes = rest;
        }
        let latest = LATEST.load(Ordering::Relaxed);
        let mut next = 1;
        while next <= LINES {
            let line = if next == LINES { latest } else { next };
            if next != latest && REACHED[line].load(Ordering::Relaxed) == 1 {
                report.push(b' ');
                report.push_digits(line);
            }
            next += 1;
        }
        let written = std::io::stdout().write_all(&report.0[..report.1 + 1]);
        forget((arguments, last, written));
    }
}
