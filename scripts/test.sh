# shellcheck shell=bash
# Test runners, for ./dev.

# test_c FOLDER [MESON_ARG...]: the tests must not inherit what the caller ignores or blocks.
test_c() {
    env --default-signal meson test --no-rebuild --print-errorlogs -C "$@"
}

# test_python FOLDER [PYTEST_ARG...]
test_python() {
    CLOCHE_BUILD=$PWD/$1 "${python:?}" -m pytest "${@:2}"
}

build_sanitized() {
    local hooks=$PWD/build-sanitize/hooks.o
    mkdir -p build-sanitize
    if [[ ! $hooks -nt tests/support/sanitizer_hooks.c ]]; then
        cc -O2 -fPIC -D_GNU_SOURCE -c tests/support/sanitizer_hooks.c -o "$hooks"
        # Meson does not know that the programs depend on it.
        find build-sanitize -type f -executable -delete
    fi
    configure build-sanitize -Dtests=true -Dwerror=true -Db_sanitize=address,undefined -Doptimization=1 \
        -Dc_args='-g1 -fno-sanitize-recover=all' -Dc_link_args="$hooks"
    compile build-sanitize
}

# The C tests' helper programs report to a log beside them. tests/conftest.py keeps one for each test.
test_c_sanitized() {
    local log=build-sanitize/sanitizer.log status=0
    : >"$log"
    truncate --size=1M "$log"
    test_c build-sanitize --timeout-multiplier=5 || status=$?
    if grep -aqE 'ERROR: |runtime error: ' "$log"; then
        tail -c +9 "$log" | tr -d '\0' >&2
        return 1
    fi
    return "$status"
}

# Cmocka counts a skipped test as passed. As root, no C test has a reason to skip.
refuse_c_skips() {
    ((EUID != 0)) || ! grep -aE '^\[ +SKIPPED +\]|# SKIP' "$1/meson-logs/testlog.txt" >&2
}

# test_sanitized [PYTEST_OPTION...]
test_sanitized() {
    build_sanitized
    test_c_sanitized
    refuse_c_skips build-sanitize
    test_python build-sanitize --numprocesses=auto --tier=plain --tier=check "$@"
}

# test_threads LAUNCHES: the library under ThreadSanitizer. The supervisor is a process apart, and the plain one will do.
test_threads() {
    configure build-threads -Dtests=true -Db_sanitize=thread -Doptimization=1 -Dc_args=-g1
    compile build-threads tests/c/launch/soak
    cp build/cloche-supervisor build-threads/
    quietly env --default-signal build-threads/tests/c/launch/soak "$1"
    echo "$1 launches: no race found"
}

# Runs tests/fuzz/NAME.c, from the seeds in tests/fuzz/NAME/ and the words in NAME.dict where they exist.
fuzz_target() {
    local source=tests/fuzz/$1 program=build-fuzz/fuzz-$1 libraries
    local options=(-seed=1 -runs=50000 -max_total_time=10)
    [[ -z ${FUZZ_SECONDS:-} ]] || options=(-max_total_time="$FUZZ_SECONDS")
    [[ ! -f $source.dict ]] || options+=(-dict="$source.dict")
    read -ra libraries < <(pkgconf --libs jansson libsodium nettle zlib)
    clang -O1 -g -D_GNU_SOURCE -Iinclude -Isrc -fsanitize=fuzzer,address,undefined \
        -fno-sanitize-recover=all "$source.c" build-fuzz/libcloche.a "${libraries[@]}" -o "$program"
    rm -rf "$program.corpus"
    mkdir "$program.corpus"
    [[ ! -d $source ]] || cp -r "$source/." "$program.corpus"
    quietly "$program" "${options[@]}" -timeout=20 -artifact_prefix="$program-" "$program.corpus"
    echo "$1: no fault found"
}

fuzz() {
    local name
    CC=clang configure build-fuzz -Db_sanitize=address,undefined -Db_lundef=false -Doptimization=1 \
        -Dc_args='-g -fsanitize=fuzzer-no-link -fno-sanitize-recover=all' \
        -Dc_link_args=-fsanitize=address,undefined
    compile build-fuzz libcloche.a
    shopt -s nullglob
    (($#)) || set -- tests/fuzz/*.c
    for name; do
        fuzz_target "$(basename "$name" .c)"
    done
}
