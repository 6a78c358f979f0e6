//! The attributes that make a function a test.

use syn::Attribute;

use super::path_segments;

/// A set of test attributes. Any macro can define a test, so a caller picks the set by the kind
/// of mistake that it can afford.
#[derive(Clone, Copy)]
pub enum TestAttributes {
    /// Only `#[test]`.
    Builtin,
    /// The attributes of the well-known frameworks. The lints read these tests.
    Known,
    /// Attributes whose name ends in `test`, which give a test under the name of its function.
    EndingInTest,
    /// Any attribute that might define a test, so that a file is never wrongly said to have none.
    Possible,
}

impl TestAttributes {
    /// Whether the set has the attribute at `path`, such as `tokio::test`.
    pub fn contains(self, path: &str) -> bool {
        const KNOWN: &[&str] = &["test", "rstest", "test_case", "quickcheck", "proptest", "bench"];
        match self {
            Self::Builtin => path == "test",
            Self::Known => path.rsplit("::").next().is_some_and(|name| KNOWN.contains(&name)),
            Self::EndingInTest => path.ends_with("test"),
            Self::Possible => path.contains("test") || path.ends_with("quickcheck"),
        }
    }

    /// Whether the set has any of `attrs`.
    pub fn any_in(self, attrs: &[Attribute]) -> bool {
        attrs.iter().any(|attr| self.contains(&path_segments(attr.path()).join("::")))
    }
}
