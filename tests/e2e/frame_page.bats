#!/usr/bin/env bats
# Frames on the HTML page.

load lib

setup() {
    need_root
    enter_test_folder
}

@test "the page has the answer, two waterfalls and the charts of frames, and a stage's name stays text" {
    "$BPUTRACED" --backend "$BACKEND" -o trace.json -- dnn1/pipeline --board x5 --load marks --frames 45
    sed 's/"postprocess"/"<b>post"/' trace.json >named.json
    "$BPUTRACED" report named.json --html page.html
    grep -q "class='frame-finding'>A frame takes" page.html
    [[ $(grep -c '<b>A usual frame</b>\|<b>The worst frame</b>' page.html) == 2 ]]
    grep -q '<li><span>&#60;b&#62;post</span>' page.html
    grep -q '<b>Frame latency</b>' page.html
    grep -q '<b>Dropped frames</b>' page.html
    run ! grep -q '<b>post' page.html
}
