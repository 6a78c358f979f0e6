/// Added beside a test by `cargo keep`, which varies its literals and prints what it asserts on. It is put on one
/// line, and it must build in every edition, in a `no_std` crate and on Rust 1.60.
#[allow(warnings)]
mod __keep_nearby {
    extern crate std;
    use self::std::convert::TryInto;
    use self::std::fmt::{self, Debug};
    use self::std::io::Write;
    use self::std::prelude::v1::*;
    use self::std::sync::atomic::{AtomicUsize, Ordering};

    pub trait Literal: Sized {
        fn read(setting: &str) -> Option<Self>;
    }

    macro_rules! parsed {
        ($($kind:ty)*) => {$(
            impl Literal for $kind {
                fn read(setting: &str) -> Option<Self> {
                    <&str>::read(setting)?.parse().ok()
                }
            }
        )*};
    }
    parsed!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char);

    impl<'a> Literal for &'a str {
        fn read(setting: &str) -> Option<Self> {
            std::str::from_utf8(from_hex(setting)?).ok()
        }
    }

    impl<'a> Literal for &'a [u8] {
        fn read(setting: &str) -> Option<Self> {
            from_hex(setting)
        }
    }

    impl<'a, const N: usize> Literal for &'a [u8; N] {
        fn read(setting: &str) -> Option<Self> {
            from_hex(setting)?.try_into().ok()
        }
    }

    fn from_hex(hex: &str) -> Option<&'static [u8]> {
        let byte = |at: usize| u8::from_str_radix(&hex[2 * at..2 * at + 2], 16).ok();
        Some((0..hex.len() / 2).map(byte).collect::<Option<Vec<u8>>>()?.leak())
    }

    /// The value that this run gives to the input with this number, if that is the one which it varies.
    fn setting(number: usize) -> Option<String> {
        let variable = std::env::var("CARGO_KEEP_NEARBY").ok()?;
        let (varied, value) = variable.split_once('=')?;
        Some(value.to_string()).filter(|_| varied.parse() == Ok(number))
    }

    /// Ends the run if the value does not fit its type.
    fn fitting<T: Literal>(setting: &str) -> T {
        T::read(setting).unwrap_or_else(|| {
            print(format_args!("unfit"));
            std::process::exit(0)
        })
    }

    pub fn value<T: Literal>(number: usize, written: T) -> T {
        setting(number).map_or(written, |value| fitting(&value))
    }

    pub fn list<T: Literal, const N: usize>(number: usize, written: [T; N]) -> Vec<T> {
        let read = |items: String| items.split_terminator(',').map(fitting).collect();
        setting(number).map_or(Vec::from(written), read)
    }

    pub fn skips(number: usize) -> bool {
        setting(number).is_some()
    }

    /// A value of any type. If it has no `Debug`, a call of `text` goes on to [`Unprintable`].
    pub struct Shown<'a, T: ?Sized + 'a>(pub &'a T);
    pub struct Unprintable;

    impl<'a, T: ?Sized + Debug> Shown<'a, T> {
        pub fn text(&self) -> Option<String> {
            Some(fmt::format(format_args!("{:?}", self.0)))
        }
    }

    impl<'a, T: ?Sized> std::ops::Deref for Shown<'a, T> {
        type Target = Unprintable;
        fn deref(&self) -> &Unprintable {
            &Unprintable
        }
    }

    impl Unprintable {
        pub fn text(&self) -> Option<String> {
            None
        }
    }

    pub fn verdict(method: &str, answer: bool) -> Option<String> {
        Some(fmt::format(format_args!("{}() is {}", method, answer)))
    }

    pub fn observe<F: FnOnce() -> Option<String>>(check: usize, evaluate: F) {
        match std::panic::catch_unwind(std::panic::AssertUnwindSafe(evaluate)) {
            Ok(text) => record(check, text),
            Err(_) => print(format_args!("{} panic ", check)),
        }
    }

    pub fn record(check: usize, text: Option<String>) {
        match text {
            Some(text) => print(format_args!("{} value {:.1000}", check, text.replace('\n', " "))),
            None => print(format_args!("{} unprintable ", check)),
        }
    }

    /// Writes to standard error, where a panic's message comes before the line that tells of it.
    fn print(line: fmt::Arguments) {
        static LINES: AtomicUsize = AtomicUsize::new(0);
        if LINES.fetch_add(1, Ordering::Relaxed) < 300 {
            let line = fmt::format(format_args!("\ncargo-keep-nearby {}\n", line));
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    }
}
