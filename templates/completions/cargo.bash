
# Completes `cargo keep` too, and leaves the rest of cargo's command line to the completion that it had.
complete -p cargo &>/dev/null || { declare -F _completion_loader >/dev/null && _completion_loader cargo; }
if [[ $(complete -p cargo 2>/dev/null) =~ -F\ ([^ ]+) && ${BASH_REMATCH[1]} != _cargo__keep_or_cargo ]]; then
    _cargo__keep_fallback=${BASH_REMATCH[1]}
fi
_cargo__keep_or_cargo() {
    if [[ ${COMP_WORDS[1]} == keep && $COMP_CWORD -gt 1 ]]; then
        local COMP_WORDS=(cargo-keep "${COMP_WORDS[@]:2}") COMP_CWORD=$((COMP_CWORD - 1))
        _cargo__keep cargo-keep "$2" "$3"
    else
        "${_cargo__keep_fallback:-:}" "$@"
    fi
}
complete -F _cargo__keep_or_cargo -o bashdefault -o default cargo
