#!/usr/bin/env bats
# Installs from a clone of a git URL, and from the package made there. The clone is then deleted.
# shellcheck disable=SC2154 # lib.bash sets them
load lib

setup_file() {
    export INSTALLED="$BATS_FILE_TMPDIR/with space" STAGED=$BATS_FILE_TMPDIR/staged
    export PACKAGE=$BATS_FILE_TMPDIR/bputraced.deb
    cd "$BATS_FILE_TMPDIR" || return

    # The files as they are now, committed or not.
    git init -q --bare origin
    git --git-dir origin --work-tree "$REPOSITORY" add -A
    git --git-dir origin --work-tree "$REPOSITORY" -c user.name=test -c user.email=test@invalid commit -qm Test
    git clone -q "file://$PWD/origin" clone

    # Unoptimised, and with one set of objects for both binaries, to save CI's time.
    local make=(env -u MAKEFLAGS make -s -C clone -j"$(nproc)" CFLAGS=-O0 SANITIZE=)
    "${make[@]}" install PREFIX="$INSTALLED" SYSCONFDIR="$INSTALLED/etc"
    mkdir -p "$STAGED/etc"
    echo '# mine' >"$STAGED/etc/bputraced.conf"
    "${make[@]}" install DESTDIR="$STAGED" PREFIX=/opt/tools
    cp -r "$STAGED" uninstalled
    "${make[@]}" uninstall DESTDIR="$PWD/uninstalled" PREFIX=/opt/tools
    rm clone/build/bputraced
    "${make[@]}" deb ARCH="$(dpkg --print-architecture)" BUILD=build
    mv clone/build/*.deb "$PACKAGE"
    rm -rf clone origin
}

setup() {
    enter_test_folder
}

teardown() {
    end_started
}

traces_on_every_back_end() {
    local backend
    for backend in ringbuf perfbuf agent; do
        BACKEND=$backend trace ucp --tasks 20
        is_true --all-exact
    done
}

in_root() {
    dpkg --root="$PWD/root" --log=/dev/null --force-script-chrootless "$@"
}

# completions WORD...: what bash offers for the last of them.
completions() {
    PATH=$INSTALLED/bin:$PATH bash -c '. "$0"; COMP_WORDS=(bputraced "$@") COMP_CWORD=$#; _bputraced; echo "${COMPREPLY[*]}"' \
        "$INSTALLED/share/bash-completion/completions/bputraced" "$@"
}

@test "installed from a clone, it traces with the checkout gone" {
    need_root
    BPUTRACED=$INSTALLED/bin/bputraced traces_on_every_back_end
}

@test "the installed agent sleeps in a program until a tracer comes" {
    cp "$INSTALLED/lib/libbputraced-agent.so" .
    start app.log env LD_PRELOAD="$PWD/libbputraced-agent.so" dnn1/app --truth app.truth --wait --tasks 20
    app=$pid
    await_line app.log '^ready'
    BPUTRACED=$INSTALLED/bin/bputraced start_tracer --backend agent --pid "$app" -o trace.json
    kill -USR1 "$app"
    wait "$tracer"
    is_true
}

@test "DESTDIR stages everything, the unit follows PREFIX, and a configuration is kept" {
    grep -x 'ExecStart=/opt/tools/bin/bputraced --config /etc/bputraced.conf' \
        "$STAGED/opt/tools/lib/systemd/system/bputraced.service"
    [ -s "$STAGED/opt/tools/share/man/man1/bputraced.1" ]
    [ "$(<"$STAGED/etc/bputraced.conf")" = '# mine' ]
    run -1 grep -rF "$STAGED" "$STAGED"
}

@test "uninstall leaves only the configuration" {
    [ "$(find "$BATS_FILE_TMPDIR/uninstalled" -type f -printf %P)" = etc/bputraced.conf ]
}

@test "the package installs, traces and purges" {
    need_root
    mkdir -p root/var/lib/dpkg
    in_root -i "$PACKAGE"
    run -0 in_root --verify bputraced
    [ -z "$output" ]
    run -1 ldd root/usr/bin/bputraced
    BPUTRACED=root/usr/bin/bputraced traces_on_every_back_end
    in_root --purge bputraced
    [ -z "$(find root -type f -not -path 'root/var/*')" ]
}

@test "the package has the man page, completion, the service and the notices" {
    dpkg-deb -R "$PACKAGE" unpacked
    cd unpacked
    zgrep -q '^\.TH BPUTRACED' usr/share/man/man1/bputraced.1.gz
    [ -s usr/share/bash-completion/completions/bputraced ]
    cmp "$REPOSITORY/include/bputraced.h" usr/include/bputraced.h
    cmp "$REPOSITORY/bputraced.py" usr/lib/python3/dist-packages/bputraced.py
    grep '^ExecStart=/usr/bin/bputraced ' lib/systemd/system/bputraced.service
    [ "$(<DEBIAN/conffiles)" = /etc/bputraced.conf ]
    grep 'BSD 2-Clause' usr/share/doc/bputraced/copyright
    grep Relinking usr/share/doc/bputraced/NOTICES.md
    grep -q 'Lesser General Public' usr/share/doc/bputraced/notices/glibc.txt
    grep -q LGPL usr/share/doc/bputraced/notices/elfutils.txt
}

@test "the package has the READMEs and every page, and each link in them works" {
    command -v cmark || skip "needs cmark"
    dpkg-deb -x "$PACKAGE" unpacked
    local page docs=unpacked/usr/share/doc/bputraced
    for page in $(cd "$REPOSITORY" && find README.md README.zh.md docs -name '*.md'); do
        cmp "$REPOSITORY/$page" "$docs/$page"
    done
    [ -s "$docs/alerts.yml" ]
    "$REPOSITORY/tests/e2e/follow_links.py" "$docs"
}

@test "bash completes commands, their options and values" {
    [ "$(completions doc)" = doctor ]
    [ "$(completions --back)" = --backend ]
    [ "$(completions --backend p)" = perfbuf ]
    [ "$(completions doctor --b)" = --bundle ]
    [[ " $(completions --pid "$$") " == *" $$ "* ]]
    [ -z "$(completions -- ls --back)" ]
}
