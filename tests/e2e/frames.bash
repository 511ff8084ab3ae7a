# What the tests of frames share, on the host and in a guest.
# shellcheck disable=SC2154 # lib sets REPOSITORY and BPUTRACED
load lib

# frames_are_true [OPTION...]: checks trace.json and its report against what the pipeline recorded.
frames_are_true() {
    grep -E '^finished=[1-9][0-9]* dropped=[0-9]+ wrong=0 ' app.log || return
    "$BPUTRACED" report --json trace.json >report.json || return
    "$REPOSITORY/tests/e2e/truth_frames.py" trace.json report.json app.truth "$@"
}

# check_way launch|attach [OPTION...]
check_way() {
    if [[ $1 == attach ]]; then frames_are_true --attached "${@:2}"; else frames_are_true "${@:2}"; fi
}
