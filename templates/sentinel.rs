/// Added to the copy by `cargo keep`. It must build in every edition, in a `no_std` crate and on Rust 1.60, and it
/// names macros by their paths, since the code under test could replace one. After every change rustc looks up each
/// trait and method of this again, so it does without operators and method calls, and leaves the reader to decode.
/// A lint that it raises, and that the project denies, costs a second build.
#[cfg(test)]
pub(crate) mod __keep {
    /// Any attribute, such as this comment, keeps `rust_2018_idioms` from asking for a `use`.
    extern crate std;
    use self::std::boxed::Box;
    use self::std::result::Result::Ok;
    use self::std::string::String;
    use self::std::sync::atomic::{AtomicU32, Ordering};

    const UNREACHED: AtomicU32 = AtomicU32::new(0);
    /// One bit for each line.
    static REACHED: [AtomicU32; 512] = [UNREACHED; 512];
    static LATEST: AtomicU32 = UNREACHED;

    /// Notes that the check on `line` is next. It does not allocate, since a test may count allocations.
    pub(crate) fn reach(line: u32, word: usize, bit: u32) {
        let _ = AtomicU32::fetch_or(&REACHED[word], bit, Ordering::Relaxed);
        AtomicU32::store(&LATEST, line, Ordering::Relaxed);
    }

    /// Runs after the test, in the same process. Prints the names of the `probes` that fail to panic, the lines that
    /// were reached, and the arguments, which hold this run's token.
    pub(crate) fn finish(mut probes: &[(&str, fn())]) {
        // The test may have left a hook that exits.
        std::panic::set_hook(Box::new(|_| {}));
        let mut emptied = String::new();
        while let [(name, probe), rest @ ..] = probes {
            if let Ok(()) = std::panic::catch_unwind(*probe) {
                String::push_str(&mut emptied, name);
                String::push_str(&mut emptied, " ");
            }
            probes = rest;
        }
        let arguments = std::env::args_os();
        let line = std::fmt::format(std::format_args!(
            "\n__keep;{};{:?};{:?};{:?}\n",
            emptied,
            LATEST,
            REACHED,
            arguments
        ));
        // One write, so that no child process prints into the line.
        std::print!("{}", line);
    }
}
