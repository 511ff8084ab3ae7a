#!/usr/bin/env bats
# The option parser, --help and bash completion, for every command.
load lib

# Every command line that has a help of its own. The first, empty one is bputraced itself.
views() {
    printf '\ntop --functions\n'
    "$BPUTRACED" --help | awk 'listed { print $1 } /^Commands:/ { listed = 1 }'
}

# completions WORD...: what bash offers for the last of them, sorted, on one line.
completions() {
    bash -c '. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _bputraced; printf "%s\n" "${COMPREPLY[@]}"' \
        "$REPOSITORY/packaging/completion.bash" "$BPUTRACED" "$@" | LC_ALL=C sort | xargs
}

@test "completion offers exactly the commands and options of --help" {
    [ "$(completions '')" = "$(views | tail -n +3 | LC_ALL=C sort | xargs)" ]
    [[ $(completions '') == *doctor*reload* ]]
    while read -ra view; do
        listed=$("$BPUTRACED" "${view[@]}" --help | grep -E '^ {2,6}-' | cut -c-28 |
            grep -oE -- ' --?[a-zA-Z][a-z-]*' | LC_ALL=C sort | xargs)
        echo "${view[*]}: $listed"
        [[ $listed == *--help*-h* && $(completions "${view[@]}" -) == "$listed" ]]
    done < <(views)
}

@test "completion offers the values of an option, and the parser takes each" {
    [ "$(completions --thread-states a)" = "always auto" ]
    [ "$(completions flame --during '')" = "between cpu slow" ]
    [ "$(completions convert --layout v)" = vendor ]
    [ -z "$(completions --slow '')" ]
    [[ " $(completions top --functions -t "$$") " == *" $$ "* ]]
    while read -ra view; do
        for option in $("$BPUTRACED" "${view[@]}" --help | awk '$1 ~ /^--/ && $2 ~ /^[a-z]+\|/ { print $1 }'); do
            values=$(completions "${view[@]}" "$option" '')
            [[ $values == *" "* ]]
            for value in $values; do
                run -0 "$BPUTRACED" "${view[@]}" "$option" "$value" --help
            done
            run -2 "$BPUTRACED" "${view[@]}" "$option" wrong --help
        done
    done < <(views)
}

@test "every help fits 80 columns, and every command names a wrong option" {
    while read -ra view; do
        "$BPUTRACED" "${view[@]}" -h >help
        grep -q '^Usage: ' help
        run -1 grep '.\{81\}' help
        run -2 "$BPUTRACED" "${view[@]}" --bogus
        [[ $output == *"there is no option --bogus."*"--help" ]]
    done < <(views)
}

@test "options can be shortened and can follow a file, and mistakes are named" {
    cp "$REPOSITORY/tests/fixtures/format-1-dnn1.json" trace.json
    "$BPUTRACED" report trace.json --js --dead=1ms | cmp - <("$BPUTRACED" report --deadline 1ms --json trace.json)
    while IFS='|' read -r arguments message; do
        # shellcheck disable=SC2086 # several words
        run -2 "$BPUTRACED" $arguments
        [[ $output == *"$message"* ]]
    done <<'END'
--s 1|--s matches several options
report --json=1|--json takes no value
report --model|--model needs a value
report -x|there is no option -x
report trace.json --csv --json|choose one of
list -p 1 -p 2|-p takes one process id
dump --json|there is no option --json
END
}
