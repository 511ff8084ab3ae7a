#!/usr/bin/env bats
# Every reference to the manual leads somewhere.
load lib

setup() {
    cd "$REPOSITORY" || return
}

@test "every link and anchor of the manual leads somewhere" {
    command -v cmark || skip "needs cmark"
    packaging/manual "$BATS_TEST_TMPDIR"
    tests/e2e/follow_links.py "$BATS_TEST_TMPDIR"
}

@test "a link to a heading that is not there is found" {
    command -v cmark || skip "needs cmark"
    cd "$BATS_TEST_TMPDIR"
    printf '%s\n' '# 测试范围' '## The top, *live*' '## Same' '## Same' >a.md
    echo '[1](a.md#测试范围) [2](a.md#the-top-live) [3](a.md#same-1)' >b.md
    "$REPOSITORY/tests/e2e/follow_links.py" .
    echo '[4](#same)' >>b.md
    run -1 "$REPOSITORY/tests/e2e/follow_links.py" .
    [[ $output == *"no heading same"* ]]
}

@test "every page that the source names, and every file that the manual names, exists" {
    # build.bats makes up a manual of its own.
    pages=$(grep -rIohE --exclude=build.bats --exclude-dir=node_modules '\bdocs/[a-z/-]+\.(md|png|1)' \
        Makefile bpf examples include packaging scripts systemd tests user)
    # shellcheck disable=SC2016 # the backquotes are Markdown's
    files=$(grep -rIohE '`(bpf|docs|examples|include|packaging|scripts|systemd|tests|user)/[A-Za-z0-9_./-]*`' \
        README*.md docs | tr -d '`')
    for path in $pages $files; do
        [[ -e $path ]] || { echo "missing: $path" && false; }
    done
}

@test "the README links to every page" {
    for page in docs/*.md docs/zh/*.md; do
        grep -qF "]($page)" README.md || { echo "not linked: $page" && false; }
    done
}
