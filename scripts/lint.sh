# shellcheck shell=bash
# Formatters and linters, for ./dev.

# Sorts the files and folders given, or else the whole tree, into c_files, python_files and shell_files.
sort_files() {
    local file listing
    c_files=() python_files=() shell_files=()
    listing=$(git ls-files --cached --others --exclude-standard --deduplicate --error-unmatch -- "${@:-.}")
    while read -r file; do
        [[ -f $file ]] || continue
        case $file:$(head -c 80 "$file" | tr -d '\0' | head -n 1) in
        *.[ch]:*) c_files+=("$file") ;;
        *.py:* | *:'#!'*python3) python_files+=("$file") ;;
        *.sh:* | *.bash:* | *:'#!'*[/\ ]sh | *:'#!'*bash) shell_files+=("$file") ;;
        esac
    done <<<"$listing"
}

# Clang takes a variable that only has a scoped clean-up for unused; GCC finds those that are.
tidy_file() {
    quietly clang-tidy -p build --quiet --extra-arg=-Wno-unused-variable \
        --extra-arg="-I$PWD/include" --extra-arg="-I$PWD/src" "$1"
}

lint_c() {
    step "clang-format and clang-tidy"
    clang-format --dry-run --Werror "$@"
    build_checked
    export -f quietly tidy_file
    # shellcheck disable=SC2016 # the inner shell expands it
    printf '%s\n' "$@" | sed -n '/\.c$/p' | xargs -r -d '\n' -n 1 -P "$(nproc)" bash -c 'tidy_file "$1"' tidy
}

lint_python() {
    step "black, flake8 and mypy"
    quietly "${python:?}" -m black --check --diff "$@"
    "$python" -m flake8 "$@"
    local file tests=() others=() unannotated=(--allow-untyped-defs --allow-incomplete-defs --no-warn-return-any)
    for file; do
        if [[ $file == tests/* ]]; then tests+=("$file"); else others+=("$file"); fi
    done
    ((${#tests[@]} == 0)) || quietly "$python" -m mypy "${unannotated[@]}" "${tests[@]}"
    ((${#others[@]} == 0)) || quietly "$python" -m mypy --follow-imports=silent "${others[@]}"
}

lint_shell() {
    step "shellcheck"
    shellcheck --external-sources "$@"
}

lint() {
    sort_files "$@"
    ((${#shell_files[@]} == 0)) || lint_shell "${shell_files[@]}"
    ((${#python_files[@]} == 0)) || lint_python "${python_files[@]}"
    ((${#c_files[@]} == 0)) || lint_c "${c_files[@]}"
}

format() {
    sort_files "$@"
    ((${#c_files[@]} == 0)) || clang-format -i "${c_files[@]}"
    ((${#python_files[@]} == 0)) || "$python" -m black --quiet "${python_files[@]}"
}
