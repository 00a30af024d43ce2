# shellcheck shell=bash
# Packages and build folders, for ./dev.

# With the names that they provide: the Node.js project's own nodejs holds npm, and conflicts with Debian's.
installed_packages() {
    dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides}\n' |
        sed -n 's/^installed //p' | tr -s ' ,' '\n' | sort -u
}

missing_packages() {
    local group
    for group; do
        awk -v group="$group" '$1 == group { for (i = 2; i <= NF; i++) print $i }' scripts/packages.txt
    done | sort -u | comm -23 - <(installed_packages)
}

# require GROUP...: installs what is missing of these groups in scripts/packages.txt.
require() {
    # In a sandbox or on another distribution there is nobody to ask; Meson then names what it lacks.
    [[ -r /var/lib/dpkg/status ]] || return 0
    install_groups "$@"
    unpack_llhttp
}

# Debian 12 has llhttp's C source in a package that depends on Node, so that one is unpacked and not installed.
unpack_llhttp() {
    [[ ! -d /usr/share/llhttp && ! -d .packages/node-llhttp ]] || return 0
    ! pkgconf --exists libllhttp || return 0
    echo "Unpacking: node-llhttp"
    rm -rf .packages && mkdir .packages
    if ! (cd .packages && quietly apt-get download node-llhttp); then
        echo "Run this as root, then try again: apt-get update" >&2
        exit 1
    fi
    # Under another name first, so that an interrupted run is not taken for a finished one.
    dpkg-deb --extract .packages/node-llhttp_*.deb .packages/unfinished
    mv .packages/unfinished .packages/node-llhttp
}

install_groups() {
    local missing
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    echo "Installing: ${missing[*]}"
    if ((EUID == 0)); then
        scripts/install-packages "${missing[@]}"
    elif ! { command -v sudo >/dev/null && sudo scripts/install-packages "${missing[@]}"; }; then
        echo "Run this as root, then try again: $PWD/scripts/install-packages ${missing[*]}" >&2
        exit 1
    fi
    # So that Meson looks again for the optional libraries that it did not find.
    rm -f build/dev-options
}

# require_node_modules FOLDER...: installs the npm packages that each folder's lock file names, if it has one.
require_node_modules() {
    local folder
    for folder; do
        [[ $folder/package-lock.json -nt $folder/node_modules ]] || continue
        echo "Installing: the npm packages of $folder"
        (cd "$folder" && quietly npm ci --ignore-scripts --no-audit --no-fund)
    done
}

# The agents take 700 MB, so they lie below tests/*, which every check installs. Gemini needs a newer Node than Debian 12's.
require_agents() {
    local node=tests/presets/agents/node_modules/.node
    require_node_modules tests/presets/agents
    [[ ! -d $node && $(node --print 'parseInt(process.versions.node)') -lt 20 ]] || return 0
    echo "Installing: Node.js 22 from conda-forge, with micromamba"
    quietly micromamba create --yes --prefix "$PWD/$node" --channel conda-forge nodejs=22
}

# quietly COMMAND...: shows its output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        printf '%s\n' "$output" >&2
        return 1
    }
}

# configure FOLDER [OPTION...]: options stay set, so that going between subcommands rebuilds nothing.
configure() {
    local folder=$1
    shift
    if [[ ! -f $folder/build.ninja ]]; then
        rm -f "$folder/dev-options"
        quietly meson setup "$folder" "$@"
    elif (($#)) && ! grep -qsxFe "$*" "$folder/dev-options"; then
        quietly meson setup --reconfigure "$folder" "$@"
    else
        return 0
    fi
    echo "$*" >>"$folder/dev-options"
}

# Meson would choose lib64 if dpkg-dev is not installed yet, and keep that.
configure_for_package() {
    configure "$@" --prefix=/usr --libdir="lib/$(gcc -print-multiarch)"
}

# With the package's folders, so that testing the package takes no build of its own.
configure_checked() {
    configure_for_package "$@" -Dtests=true -Dbenchmarks=true -Dwerror=true
}

# compile FOLDER [TARGET...]
compile() {
    if [[ -t 1 ]]; then
        ninja -C "$@"
    else
        quietly ninja -C "$@"
    fi
}
