//! Ways of reading Rust source that the analyses share.

mod constant;
mod test_file;
mod tokens;
mod walk;

pub use constant::{Scope, Value};
pub use test_file::{Function, TestFile, imports, is_test_attribute, macro_body};
pub use tokens::{Words, canonical, lex, words};
pub use walk::{
    bindings, callee, compared, last_name, line, macro_args, macro_name, peel, walk, walk_expr,
};

/// Enough for the deepest source that [`lex`] lets through, in a debug build.
const STACK_BYTES: usize = 256 << 20;

/// Parses a file, or gives `None` if it is not Rust. Call it inside [`with_deep_stack`].
pub fn parse(source: &str) -> Option<syn::File> {
    syn::parse2(lex(source)?).ok()
}

/// Runs `work` on a thread of its own.
///
/// syn recurses as deeply as the source nests, and proc-macro2 keeps every text that it has read
/// until its thread ends.
pub fn with_deep_stack<T: Send>(work: impl Fn() -> T + Sync) -> T {
    std::thread::scope(|scope| {
        let builder = std::thread::Builder::new().stack_size(STACK_BYTES);
        match builder.spawn_scoped(scope, &work) {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(_) => work(),
        }
    })
}

/// Whether a function or macro of this name is there to check something.
pub fn is_assertion_name(name: &str) -> bool {
    const VERBS: &[&str] =
        &["assert", "check", "ensure", "expect", "must", "require", "should", "validate", "verify"];
    name.split('_').any(|part| VERBS.contains(&part))
}
