# shellcheck shell=bash
# Completion for bputraced. Commands and options come from --help, so they are always the binary's own.

_bputraced_commands() {
    "$1" --help 2>/dev/null | awk 'listed { print $1 } /^Commands:/ { listed = 1 }'
}

# Prints a line for each spelling of each option: the option, then the name of its value, if it has one.
_bputraced_options() {
    "$@" --help 2>/dev/null |
        sed -nE 's/^  (-[a-zA-Z]), (--[a-z-]+)( [^ ]+)?.*/\1\3\n\2\3/p; s/^ {6}(--[a-z-]+)( [^ ]+)?.*/\1\2/p'
}

# _bputraced_values VALUE_NAME
_bputraced_values() {
    case $1 in
    PID*) printf '%s\n' /proc/[0-9]* | cut -d/ -f3 ;;
    TID*) printf '%s\n' /proc/[0-9]*/task/* | cut -d/ -f5 ;;
    USER) compgen -u ;;
    'NAME[,NAME]') cat /proc/[0-9]*/comm 2>/dev/null ;;
    [[:lower:]]*'|'*) tr '|' '\n' <<<"$1" ;;
    esac
}

# Reads one candidate a line. They may be others' text, which `compgen -W` would expand.
_bputraced_offer() {
    local candidate
    while IFS= read -r candidate; do
        [[ $candidate != "$1"* ]] || COMPREPLY+=("$(printf %q "$candidate")")
    done < <(sort -u)
}

_bputraced_candidates() {
    local program=$1 word=$2 previous=$3 command=() options value_name
    if ((COMP_CWORD > 1)) && _bputraced_commands "$program" | grep -qxF -- "${COMP_WORDS[1]}"; then
        command=("${COMP_WORDS[1]}")
    fi
    [[ ${command[*]} != top || " ${COMP_WORDS[*]:0:COMP_CWORD} " != *" --functions "* ]] || command+=(--functions)
    options=$(_bputraced_options "$program" "${command[@]}")
    value_name=$(option=$previous awk '$1 == ENVIRON["option"] { print $2 }' <<<"$options")
    if [[ $previous == -- ]]; then
        compgen -c -- "$word"
    elif [[ $value_name ]]; then
        _bputraced_values "$value_name"
    elif [[ $word == -* ]]; then
        cut -d' ' -f1 <<<"$options"
    elif ((COMP_CWORD == 1)); then
        _bputraced_commands "$program"
    fi
}

# With no candidate, bash completes a file's name.
_bputraced() {
    local index
    COMPREPLY=()
    for ((index = 1; index < COMP_CWORD - 1; index++)); do
        [[ ${COMP_WORDS[index]} != -- ]] || return 0
    done
    _bputraced_offer "${COMP_WORDS[COMP_CWORD]}" < <(
        _bputraced_candidates "${COMP_WORDS[0]}" "${COMP_WORDS[COMP_CWORD]}" "${COMP_WORDS[COMP_CWORD - 1]}"
    )
}

complete -o default -F _bputraced bputraced
