//! Shared helpers for parsing and inspecting Rust source.

mod cfg;
mod constant;
mod definition;
mod test_attribute;
mod test_file;
mod tokens;
mod walk;

use std::cell::Cell;
use std::sync::mpsc;

pub use cfg::{is_removed, is_test_only};
pub use constant::{Value, ValueScope, fold};
pub use definition::{Definition, DefinitionKind, ItemOrigin};
pub use test_attribute::TestAttributes;
pub use test_file::TestFile;
pub use tokens::*;
pub use walk::*;

/// Enough for the deepest source that [`lex`] lets through, in a debug build.
const STACK_BYTES: usize = 256 << 20;

/// Parses a file, or gives `None` if it is not Rust. Call it inside [`with_deep_stack`].
pub fn parse(source: &str) -> Option<syn::File> {
    syn::parse2(lex(source)?).ok()
}

thread_local! {
    /// Whether this thread has a deep stack that no parsing is using.
    static IS_SPARE: Cell<bool> = const { Cell::new(false) };
}

/// Runs `program` on a deep stack, so that [`with_deep_stack`] need not start a thread for each file.
pub fn reserve_deep_stack<T: Send>(program: impl Fn() -> T + Sync) -> T {
    let outer = std::thread::current().id();
    with_deep_stack(|| {
        IS_SPARE.set(std::thread::current().id() != outer);
        program()
    })
}

/// Runs `work` on a deep stack, and then forgets the texts that it lexed.
///
/// syn recurses as deeply as the source nests, and proc-macro2 keeps every text that it has read.
pub fn with_deep_stack<T: Send>(work: impl Fn() -> T + Sync) -> T {
    with_file_readers([], |[]| work())
}

/// Gives the text of a file, by its path from the workspace root.
pub type ReadFile<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Like [`with_deep_stack`], for work that reads files. The sources stay on the calling thread, so
/// they need not be `Sync`.
pub fn with_file_readers<T: Send, const N: usize>(
    sources: [ReadFile<'_>; N],
    work: impl Fn([ReadFile<'_>; N]) -> T + Sync,
) -> T {
    if IS_SPARE.replace(false) {
        let result = work(sources);
        // No span is `Send`, so none is in the result.
        proc_macro2::extra::invalidate_current_thread_spans();
        IS_SPARE.set(true);
        return result;
    }
    let (ask, questions) = mpsc::channel();
    let work = &work;
    let relayed = move || {
        let relays: [_; N] = std::array::from_fn(|which| {
            let ask = &ask;
            move |path: &str| {
                let (reply, answer) = mpsc::channel();
                ask.send((which, path.to_owned(), reply)).ok()?;
                answer.recv().ok()?
            }
        });
        work(relays.each_ref().map(|relay| relay as ReadFile<'_>))
    };
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
        let Ok(thread) = builder.spawn_scoped(scope, relayed) else { return work(sources) };
        for (which, path, reply) in questions {
            // It fails only if the worker has panicked, which joining reports.
            let _ = reply.send(sources[which](&path));
        }
        crate::os::joined(thread)
    })
}

/// The standard library's crates.
pub const STD_CRATES: &[&str] = &["std", "core", "alloc"];

/// Macros of the standard library on which the result of a test often depends.
pub const STD_MACROS: &[&str] = &[
    "assert",
    "assert_eq",
    "assert_ne",
    "debug_assert",
    "debug_assert_eq",
    "debug_assert_ne",
    "panic",
    "unreachable",
    "matches",
    "vec",
    "format",
    "include_str",
    "include_bytes",
    "concat",
    "stringify",
    "cfg",
    "env",
    "write",
    "writeln",
];

/// Whether a function or macro of this name is there to check something.
pub fn is_assertion_name(name: &str) -> bool {
    const VERBS: &[&str] =
        &["assert", "check", "ensure", "expect", "must", "require", "should", "validate", "verify"];
    name.split('_').any(|part| VERBS.contains(&part))
}

/// Whether a method of this name is more likely the standard library's than the project's.
pub fn is_std_method(name: &str) -> bool {
    const NAMES: &str = "abs all and_then any bytes chars clone cmp contains contains_key count \
        display ends_with eq filter find first get insert is_empty is_err is_none is_ok is_some iter \
        join keys kind last len lines load lock map max min next nth pop push read remove rev round \
        skip split starts_with sum take to_lowercase to_uppercase trim values write";
    NAMES.split(' ').any(|known| known == name)
}
