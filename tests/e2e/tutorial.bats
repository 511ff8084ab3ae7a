#!/usr/bin/env bats
# Runs the commands of docs/tutorial.md as they stand, and checks what the page says about their results.
load lib

TUTORIAL=$REPOSITORY/docs/tutorial.md

# blocks LANGUAGE [PAGE]: the lines of the page's code blocks in that language.
blocks() {
    awk -v opening="\`\`\`$1" '/^```/ { inside = $0 == opening; next } inside' "${@:2}"
}

# step NUMBER: runs the commands of that section.
step() {
    sed -n "/^## $1\. /,/^## /p" "$TUTORIAL" | blocks sh >"step$1.sh"
    [[ -s step$1.sh ]]
    sh -e "step$1.sh" >"step$1.log" 2>&1
}

# A clone whose example can be edited. The tracer is the one under test, and is not built again.
enter_clone() {
    cd "$BATS_TEST_TMPDIR" || return
    mkdir bin build
    ln -s "$REPOSITORY"/{Makefile,bpf,include,packaging,scripts,tests,user,vmlinux} .
    cp -r "$REPOSITORY/examples" .
    cp -a "$REPOSITORY/build/sim" build
    ln -s "$BPUTRACED" build/bputraced
    printf '#!/bin/sh\nexec %s -o build/bputraced "$@"\n' "$(type -P make)" >bin/make
    # We are root already.
    printf '#!/bin/sh\nexec "$@"\n' >bin/sudo
    chmod +x bin/*
    # The system's own, whatever comes first on the tester's PATH.
    ln -s /usr/bin/python3 bin
    PATH=$PWD/bin:$PATH
    unset MAKEFLAGS ARCH SANITIZE BUILD
}

checksum_in() {
    grep -oE 'checksum [0-9a-f]{16}' "$1" | sort -u
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

@test "the tutorial leads from the slow program to the fix" {
    need_root
    enter_clone
    [[ $(<examples/detector.cpp) == *"$(blocks cpp "$TUTORIAL")"* ]]
    for number in {1..8}; do step "$number"; done
    [[ $(cat step?.sh) == "$(blocks sh "$TUTORIAL")" ]]

    grep -q '^yolov8n runs at .* Your code limits it' step3.log
    grep -qE '^  Next: .* flame ' step3.log
    sed -n 2p build/hot.txt | grep -q ' build_lens_map$'
    sed -n 3p build/hot.txt | grep -q ' from undistort$'
    grep -qE '^build_lens_map +100 ' step5.log

    [[ $(checksum_in step2.log) && $(checksum_in step6.log) == "$(checksum_in step2.log)" ]]
    grep -q 'results a second' step7.log
    grep -q 'between tasks' step7.log
    build/bputraced report build/python.json --json |
        jq -e '.findings[0].text | test("decode_boxes \\(detect.py:[0-9]+\\) takes")'
    build/bputraced report build/threads.json --json | jq -e '.findings[0].reasons | index("gil")'
    # A busy machine stretches the means and can change the last finding, but hardly the medians.
    for run in before after; do build/bputraced report "build/$run.json" --json; done |
        jq -es 'map(.models[0]) | all(.tasks == 100) and .[1].between_us.p50 < .[0].between_us.p50 / 3'
}

@test "the Chinese tutorial has the same commands, code and output" {
    for language in sh cpp text; do
        [[ $(blocks "$language" "$TUTORIAL") ]]
        diff <(blocks "$language" "$TUTORIAL") <(blocks "$language" "$REPOSITORY/docs/zh/tutorial.md")
    done
}
