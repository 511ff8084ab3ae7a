# What the tests of flame, stat, list and --probe share.
# Load lib first.

TARGETS=$BATS_FILE_TMPDIR/targets

build_targets() {
    "$REPOSITORY/tests/targets/build" "$TARGETS" "$@"
}

# share FOLDED PATTERN [AMONG]: the percent of the weight of the stacks that match AMONG that match PATTERN.
share() {
    PATTERN=$2 AMONG=${3:-.} awk '
        { weight = $NF; sub(/ [0-9]+$/, ";") }
        $0 ~ ENVIRON["AMONG"] { all += weight; if ($0 ~ ENVIRON["PATTERN"]) part += weight }
        END { printf "%.1f\n", all ? 100 * part / all : -1 }' "$1"
}

weight() {
    awk '{ all += $NF } END { print all + 0 }' "$1"
}

# between LEAST NUMBER MOST
between() {
    echo "wanted: $1 <= $2 <= $3"
    awk -v least="$1" -v number="$2" -v most="$3" 'BEGIN { exit !(least <= number && number <= most) }'
}

# has_known_shares FOLDED: of the target `shares`, each within 5 points, and 99% with the full chain.
has_known_shares() {
    local chain=';(_start;.*;main|clone3?;start_thread|thread_start;start_thread);work;'
    local spent=';(sixty|thirty|ten);'

    cat "$1"
    between 55 "$(share "$1" ';sixty;' "$spent")" 65
    between 25 "$(share "$1" ';thirty;' "$spent")" 35
    between 5 "$(share "$1" ';ten;' "$spent")" 15
    between 99 "$(share "$1" "$chain(outer;sixty|outer;inner;thirty|ten);" "$spent")" 100
}

# start_target PROGRAM ARGUMENT...: sets `target`, once the process is that program.
start_target() {
    start target.log "$@"
    # shellcheck disable=SC2154 # `start` sets it
    target=$pid
    eventually test "/proc/$target/exe" -ef "$1"
}

has_workers() {
    [[ $(cat /proc/"$target"/task/*/comm | grep -c worker) == "$1" ]]
}

# has_python_shares FOLDED: of tests/python/shares.py under the name 检测.py, each within 5 points.
has_python_shares() {
    local loop='^python3[.0-9]*;后处理;_bootstrap .*;loop \(检测.py:[0-9]+\);'

    cut -c1-400 "$1"
    between 55 "$(share "$1" "$loop"'解码 \(检测.py:26\);spend ' ';loop ')" 65
    between 25 "$(share "$1" "$loop"'resize \(检测.py:30\);spend ' ';loop ')" 35
    between 5 "$(share "$1" "$loop"'draw \(检测.py:34\);spend ' ';loop ')" 15
}
