/// Added to the copy by `cargo keep`. It uses no macro, since the code under test could replace one, and it
/// must build in every edition, in a `no_std` crate and on Rust 1.60. It is compiled after every change, so it
/// also does without iterator adapters and other generic code.
#[cfg(test)]
pub(crate) mod __keep {
    extern crate std;
    use self::std::io::Write;
    use self::std::mem::forget;
    use self::std::prelude::v1::*;
    use self::std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

    const WORDS: usize = 512;
    const UNREACHED: AtomicU32 = AtomicU32::new(0);
    /// One bit for each line.
    static REACHED: [AtomicU32; WORDS] = [UNREACHED; WORDS];
    static LATEST: AtomicUsize = AtomicUsize::new(0);

    /// Notes that the check on `line` is next. It does not allocate, since a test may count allocations.
    pub fn reach(line: usize) {
        if line < 32 * WORDS {
            REACHED[line / 32].fetch_or(1 << (line % 32), Ordering::Relaxed);
            LATEST.store(line, Ordering::Relaxed);
        }
    }

    /// One line of output. It is written in pieces that a pipe keeps whole, and nearly always in one.
    struct Report([u8; PIECE], usize);
    const PIECE: usize = 4096;

    impl Report {
        fn push(&mut self, byte: u8) {
            if self.1 == PIECE {
                self.write();
            }
            self.0[self.1] = byte;
            self.1 += 1;
        }

        fn write(&mut self) {
            forget(std::io::stdout().write_all(&self.0[..self.1]));
            self.1 = 0;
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
        let mut report = Report([b'\n'; PIECE], 1);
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
        // No other thread may print between the pieces.
        let stdout = std::io::stdout();
        let _lock = stdout.lock();
        let latest = LATEST.load(Ordering::Relaxed);
        let mut word = 0;
        while word < WORDS {
            let mut bits = REACHED[word].load(Ordering::Relaxed);
            while bits != 0 {
                let line = 32 * word + bits.trailing_zeros() as usize;
                if line != latest {
                    report.push(b' ');
                    report.push_digits(line);
                }
                bits &= bits - 1;
            }
            word += 1;
        }
        if latest != 0 {
            report.push(b' ');
            report.push_digits(latest);
        }
        report.push(b'\n');
        report.write();
        forget((arguments, last));
    }
}
