//! Declares JSON types together with the way in which each is filled in.

/// Declares structs for `--json`, each with a `new` that takes the parameters after its name.
///
/// The name on the left of each `=` is public and never changes. Only the expression on the right knows
/// the working types, so renaming one of their fields breaks the build and not the output.
macro_rules! json_shapes {
    ($(
        $(#[$attribute:meta])*
        $visibility:vis struct $name:ident $(<$life:lifetime>)? ($($parameter:ident: $source:ty),+ $(,)?) {
            $($(#[$field_attribute:meta])* $field:ident: $type:ty = $value:expr,)+
        }
    )+) => {$(
        #[derive(serde::Serialize, schemars::JsonSchema)]
        $(#[$attribute])*
        $visibility struct $name $(<$life>)? {
            $($(#[$field_attribute])* $field: $type,)+
        }

        impl $(<$life>)? $name $(<$life>)? {
            pub fn new($($parameter: $source),+) -> Self {
                Self { $($field: $value,)+ }
            }
        }
    )+};
}

pub(crate) use json_shapes;
