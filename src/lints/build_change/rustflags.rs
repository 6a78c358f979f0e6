//! Picks out the compiler flags that can change what a program does.

use std::collections::BTreeMap;

/// Flags whose value may be the next argument, with their short forms.
const WITH_VALUE: &[(&str, &str)] = &[
    ("--codegen", "-C"),
    ("--allow", "-A"),
    ("--warn", "-W"),
    ("--deny", "-D"),
    ("--forbid", "-F"),
];

const HARMLESS: &[&str] = &[
    "-A",
    "-W",
    "-D",
    "-F",
    "--force-warn",
    "--cap-lints",
    "--check-cfg",
    "-g",
    "-v",
    "--verbose",
    "--color",
    "--diagnostic-width",
    "--remap-path-prefix",
];

const HARMLESS_CODEGEN: &[&str] = &[
    "codegen-units",
    "collapse-macro-debuginfo",
    "debuginfo",
    "dwarf-version",
    "embed-bitcode",
    "force-frame-pointers",
    "force-unwind-tables",
    "incremental",
    "link-self-contained",
    "linker-features",
    "linker-flavor",
    "linker-plugin-lto",
    "lto",
    "prefer-dynamic",
    "relocation-model",
    "relro-level",
    "rpath",
    "split-debuginfo",
    "strip",
    "symbol-mangling-version",
    "target-cpu",
    "target-feature",
];

/// The flags that matter, in one spelling and order.
pub fn meaningful(arguments: &[String]) -> String {
    let mut kept = BTreeMap::new();
    let mut arguments = arguments.iter().map(String::as_str).peekable();
    while let Some(argument) = arguments.next() {
        let (flag, attached) = match argument.split_once('=') {
            Some(parts) if argument.starts_with("--") => parts,
            _ if argument.starts_with("--") || !argument.starts_with('-') => (argument, ""),
            _ => argument.split_at_checked(2).unwrap_or((argument, "")),
        };
        let flag =
            WITH_VALUE.iter().find(|(long, _)| *long == flag).map_or(flag, |(_, short)| short);
        let is_value = |next: &&str| flag.starts_with('-') && !next.starts_with(['-', '@']);
        let value =
            if attached.is_empty() { arguments.next_if(is_value).unwrap_or("") } else { attached };
        if flag == "-C" {
            let (option, setting) = value.split_once('=').unwrap_or((value, "on"));
            let option = option.replace('_', "-");
            let setting = match setting {
                "y" | "yes" | "true" => "on",
                "n" | "no" | "false" => "off",
                other => other,
            };
            if matters(&option, setting) {
                let text = format!("-C {option}={setting}");
                // Link arguments add up; of other options the last one wins.
                let key = if option.starts_with("link-arg") { text.clone() } else { option };
                kept.insert(key, text);
            }
        } else if !HARMLESS.contains(&flag) {
            let text = format!("{flag} {}", value.replace(" = ", "=")).trim_end().to_owned();
            kept.insert(text.clone(), text);
        }
    }
    Vec::from_iter(kept.into_values()).join(" ")
}

fn matters(option: &str, setting: &str) -> bool {
    match option {
        "linker" => is_relative_path(setting),
        "link-arg" | "link-args" => setting.split([' ', ',']).any(replaces_code),
        _ => !HARMLESS_CODEGEN.contains(&option),
    }
}

/// Whether a linker argument can put other code behind a symbol.
fn replaces_code(argument: &str) -> bool {
    const OPTIONS: &[&str] = &[
        "wrap",
        "defsym",
        "e",
        "entry",
        "init",
        "fini",
        "alias",
        "allow-multiple-definition",
        "muldefs",
        "script",
        "just-symbols",
    ];
    let (option, value) = argument.split_once('=').unwrap_or((argument, ""));
    let option = option.trim_start_matches('-');
    OPTIONS.contains(&option)
        || argument.starts_with('@')
        || argument.starts_with("-T")
        || argument.strip_prefix("-B").is_some_and(is_relative_path)
        || [".o", ".a", ".so", ".c", ".ld"].iter().any(|end| argument.ends_with(end))
        || (matches!(option, "fuse-ld" | "ld-path") && is_relative_path(value))
}

/// Whether a program is a file of the project. Cargo looks a bare name up in `PATH`.
pub fn is_relative_path(program: &str) -> bool {
    program.contains('/') && !program.starts_with('/')
}
