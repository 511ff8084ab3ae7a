#!/usr/bin/env bats
# What make prints, which files go with the manual, and the check of includes.
# shellcheck disable=SC2154,SC2016 # lib.bash and `run` set variables; the backquotes are Markdown
load lib

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# build ARGUMENT...: into a folder of the test's own.
build() {
    env -u MAKEFLAGS -u MAKELEVEL -C "$REPOSITORY" make BUILD="$PWD/out" SANITIZE= "$@"
}

# write FILE LINE...
write() {
    mkdir -p "${1%/*}"
    printf '%s\n' "${@:2}" >"$1"
}

@test "make prints a short line for a file, the command with V=1, and nothing with -s" {
    local object=$PWD/out/user/lib/base/memory.o
    run -0 build -B GENERATED= "$object"
    [ "$output" = "CC $object" ]
    run -0 build -B GENERATED= V=1 "$object"
    [[ $output == *" -c user/lib/base/memory.c -o $object" && $output != *"CC $object"* ]]
    rm "$object"
    run -0 build -s GENERATED= "$object"
    [ -z "$output" ]
    [ -s "$object" ]
}

@test "every rule of make names the file that it makes" {
    local goals=(all sim unit fuzzers "$PWD/out/agent-targets/steady")
    build -n "${goals[@]}" | sed -nE 's/^[A-Z]+ //p' | sort >named
    build -n --trace "${goals[@]}" | sed -nE "s|^[^ ]+ (update )?target '($PWD/[^']*)'.*|\2|p" | sort >made
    grep -q '\.skel\.h$' made
    grep -q /sim/ made
    diff made named
}

@test "the manual is installed with what it links to, and with nothing else" {
    command -v cmark || skip "needs cmark"
    write ./README.md '# Top' '[a](docs/a.md#top) [web](https://example.org/x) [here](#top) `f[0](code)`' '```' 'g[0](code)' '```'
    write docs/a.md '# Top' '[![p](p.png)](../tests/README.md "title") <img src="two%20words.svg">' '[ref]: ../LICENSE'
    write docs/zh/unlinked.md '[back](../../README.md) [folder](../../systemd/)'
    write tests/README.md '[deep](deep.txt)'
    write systemd/unit ''
    touch docs/{p.png,'two words.svg',unused.png} tests/{deep,unused}.txt LICENSE
    run -0 "$REPOSITORY/packaging/manual" out
    [ -z "$output" ]
    [ "$(find out -type f -printf '%P\n' | LC_ALL=C sort | paste -sd,)" = \
        'LICENSE,README.md,docs/a.md,docs/p.png,docs/two words.svg,docs/zh/unlinked.md,systemd/unit,tests/README.md,tests/deep.txt' ]
    "$REPOSITORY/tests/e2e/follow_links.py" out

    rm tests/deep.txt out/tests/deep.txt
    run -0 "$REPOSITORY/packaging/manual" out
    [[ $output == *"tests/README.md links to deep.txt"* ]]
    run -1 "$REPOSITORY/tests/e2e/follow_links.py" out
}

@test "check-includes passes what its table allows" {
    write user/model/item.h '#include <sys/types.h>' '#include "lib/base/common.h"' '#include "event.h"' 'struct item {'
    write user/app/main.c '#include "capture/session.h"' 'struct item *item = &(struct item){0};'
    run -0 "$REPOSITORY/scripts/check-includes" .
    [ -z "$output" ]
}

@test "check-includes names each include that its table forbids" {
    write user/lib/base/a.c '#include "lib/base/a.h"' '#include "model/item.h"' '#include <app/options.h>'
    write user/formats/b.h '#include "lib/../capture/session.h"'
    write user/other/c.c ''
    run -1 "$REPOSITORY/scripts/check-includes" .
    diff - <(echo "$output") <<'END'
user/formats/b.h:1: formats may not include lib/../capture/session.h
user/lib/base/a.c:2: lib may not include model/item.h
user/lib/base/a.c:3: lib may not include app/options.h
user/other/c.c:1: other is not in the table of scripts/check-includes
END
}

@test "check-includes refuses two structs with one tag" {
    write user/agent/a.c 'struct ring {'
    write user/capture/b.c '' 'static struct ring {'
    run -1 "$REPOSITORY/scripts/check-includes" .
    [ "$output" = 'user/capture/b.c:2: struct ring is also defined at user/agent/a.c:1' ]
}
