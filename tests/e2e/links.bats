#!/usr/bin/env bats
# No output follows a link that another user made. The user's own links work.
# shellcheck disable=SC2154 # lib sets tracer
load lib

OTHER=65534
REFUSAL="another user may have put there"

setup() {
    need_root
    cd "$BATS_TEST_TMPDIR" || return
    mkdir private home
    chown "$OTHER" home
    echo secret >private/file
    cp "$REPOSITORY/tests/fixtures/format-1-ucp.json" in.json
    cp "$REPOSITORY/tests/fixtures/format-1-ucp.events" in.events
}

# plant TARGET NAME
plant() {
    ln -s "$1" "$2" && chown -h "$OTHER" "$2"
}

private_is_untouched() {
    [[ $(ls -A private) == file && $(<private/file) == secret && $(stat -c %u private/file) == 0 ]]
}

@test "every writer refuses another user's link, in any part of the path" {
    plant ../private/file home/link
    plant ../private home/folder
    plant ../private/new home/dangling
    ln -s home/link own
    ln private/file home/hard
    mkfifo home/fifo && chown "$OTHER" home/fifo
    for path in home/{link,folder/file,folder/new,dangling,hard,fifo} own; do
        while read -r arguments; do
            # shellcheck disable=SC2086 # several words
            run -1 timeout -s KILL 20 "$BPUTRACED" ${arguments/@/$path}
            [[ $output == *"$REFUSAL"* ]]
            private_is_untouched
        done <<'END'
-o @ -- true
-o trace.json --save-events @ -- true
convert in.events -o @
report in.json --html @
flame --archive @ -- true
doctor --bundle @
END
    done
    plant ../private/file home/link.svg
    run -1 "$BPUTRACED" flame -o home/link.svg -- true
    [[ $output == *"$REFUSAL"* ]]
}

@test "the recorder's folder, metrics and socket refuse another user's link" {
    plant ../private home/folder
    for path in home/folder{,/,/new/traces}; do
        run -1 "$BPUTRACED" --out-dir "$path" --socket off -- true
        [[ $output == *"$REFUSAL"* ]]
    done
    run -1 "$BPUTRACED" -o trace.json --metrics home/folder/file -- true
    [[ $output == *"$REFUSAL"* ]]
    run -0 "$BPUTRACED" --out-dir traces --socket home/folder/new/socket -- true
    [[ $output == *"cannot listen"*"$REFUSAL"* ]]
    run -1 "$BPUTRACED" status --socket home/folder/socket
    [[ $output == *"$REFUSAL"* ]]
    private_is_untouched
}

@test "a link that is swapped in during a capture is neither read nor written" {
    "$BPUTRACED" -o home/t.json.gz -- \
        sh -c "rm home/t.json.gz; ln -s ../private/file home/t.json.gz; chown -h $OTHER home/t.json.gz"
    zcat home/t.json.gz | jq -e 'first.name == "capture_start"'

    mkdir home/sub
    plant ../private home/planted
    "$BPUTRACED" -o home/sub/file.gz --metrics home/sub/file --out-dir home/sub/traces --socket home/sub/socket -- \
        sh -c "mv home/sub home/moved; mv -T home/planted home/sub; kill -USR1 \$PPID"
    zcat home/moved/file.gz | jq -e 'first.name == "capture_start"'
    [[ ! -e home/moved/socket ]]
    private_is_untouched
}

@test "the user's own links work, and the sudo user's, and /dev/stdout" {
    "$BPUTRACED" convert in.events -o expected.json
    mkdir real && touch real/{1,2}.json
    ln -s "$PWD/real" folder && ln -s 1.json real/link && ln real/2.json hard
    "$BPUTRACED" convert in.events -o folder/../folder/link
    "$BPUTRACED" convert in.events -o hard
    plant ../real home/folder
    SUDO_UID=$OTHER SUDO_GID=$OTHER "$BPUTRACED" convert in.events -o home/folder/3.json
    [[ $(stat -c %u real/3.json) == "$OTHER" ]]
    "$BPUTRACED" convert in.events -o /dev/stdout | cat >real/4.json
    "$BPUTRACED" convert in.events -o /dev/fd/7 7>real/5.json
    ln -s real/packed link.gz
    "$BPUTRACED" convert in.events -o link.gz
    zcat <real/packed >real/6.json
    for number in {1..6}; do cmp expected.json "real/$number.json"; done

    ln -s loop loop
    run -1 "$BPUTRACED" convert in.events -o loop
    [[ $output == *"Too many levels"* ]]

    start_tracer --out-dir folder/ --socket folder/socket -- sleep 60
    run -0 "$BPUTRACED" dump --socket folder/socket
    [[ $output == "$(realpath real)"/bpu-* && -s $output ]]
    kill "$tracer" && wait "$tracer"
}
