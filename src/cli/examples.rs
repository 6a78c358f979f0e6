//! The examples in each command's help.

/// Gives the lines under `[command]` in `examples.txt`.
pub fn of(command: &str) -> &'static str {
    let mut sections = include_str!("examples.txt").split("\n\n");
    sections
        .find_map(|section| section.strip_prefix(&format!("[{command}]\n")))
        .unwrap_or_default()
        .trim_end()
}
