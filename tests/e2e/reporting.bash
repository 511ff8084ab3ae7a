# What the tests of report, diff, convert and top share. Load it after lib.

export TZ=UTC

vendor_log() {
    "$REPOSITORY/tests/e2e/vendor_log.py" "$@"
}

# satisfies FILTER: the JSON on standard input must make a jq filter true.
satisfies() {
    local json
    json=$(cat)
    jq -e "$1" <<<"$json" >/dev/null ||
        { printf 'does not hold: %s\n%s\n' "$1" "${json:0:6000}" && return 1; }
}

# reports FILTER ARGUMENT...: the same for `report --json`.
reports() {
    "$BPUTRACED" report --json "${@:2}" >report.json
    satisfies "$1" <report.json
}

# fails_with STATUS PATTERN ARGUMENT...: and prints no result.
fails_with() {
    local code=0
    "$BPUTRACED" "${@:3}" >failed.out 2>failed.err || code=$?
    cat failed.err
    [[ $code == "$1" && ! -s failed.out ]] && grep -qE -- "$2" failed.err
}

# The lines on standard input must fit a terminal of 80 columns. There must be some.
fits_80_columns() {
    local text
    text=$(cat)
    [[ $text ]] && ! LC_ALL=C.UTF-8 grep -E '^.{81}' <<<"$text"
}
