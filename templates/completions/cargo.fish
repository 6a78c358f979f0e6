
# Completes `cargo keep` too.
function __cargo_keep_after_cargo
    complete --do-complete (commandline --current-process --cut-at-cursor | string replace --regex '^.*?\skeep\s' 'cargo-keep ')
end
complete --command cargo --condition '__fish_seen_subcommand_from keep' --no-files --arguments '(__cargo_keep_after_cargo)'
