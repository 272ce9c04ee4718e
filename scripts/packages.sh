# shellcheck shell=bash
# Finds out which requirements the host lacks, says so, and gets them with apt. Compilers, libraries and plain programs
# are installed. Servers are unpacked under build/tools, with launchers in build/tools/bin, so that none of their
# packages' scripts run.

tools=$PWD/build/tools
PATH=$tools/bin:$PATH:/usr/sbin:/sbin

# has_program NAME...: any one will do.
has_program() {
    local name
    for name in "$@"; do
        if command -v "$name"; then return; fi
    done
    return 1
}

has_library() {
    pkg-config --exists "$1"
}

has_header() {
    printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$1" | cc -E -
}

has_package() {
    [[ $(dpkg-query --show --showformat '${db:Status-Status}' "$1") == installed ]]
}

has_tool_file() {
    [[ -f /$1 || -f $tools/root/$1 ]]
}

# By package: the verb that asked for it, and the check that failed.
declare -A missing=() failed_checks=()

note_if_missing() {
    if [[ ${missing[$2]-} != require ]] && ! "${@:3}" &>/dev/null; then
        missing[$2]=$1
        failed_checks[$2]=${*:3}
    fi
}

# VERB PACKAGE CHECK...: a command cannot go on without what it requires. Without the rest, some tests skip.
require() { note_if_missing require "$@"; }
recommend() { note_if_missing recommend "$@"; }
unpack() { note_if_missing unpack "$@"; }

# The missing packages of these verbs, a line each.
missing_of() {
    local package
    for package in "${!missing[@]}"; do
        if [[ " $* " == *" ${missing[$package]} "* ]]; then echo "$package"; fi
    done | sort
}

# name_missing REASON PACKAGE...: exits if one of them is required.
name_missing() {
    local package status=0
    echo "dev: $1. These are missing:" >&2
    for package in "${@:2}"; do
        printf "  %-40s Debian's package is %s\n" "${failed_checks[$package]#has_}" "${package%|*}" >&2
        if [[ ${missing[$package]} == require ]]; then status=1; fi
    done
    ((status == 0)) || exit 1
    echo "dev: going on; the tests that need them will skip" >&2
}

announce() {
    (($# > 1)) || return 0
    heading "$1"
    echo "${@:2}" | fold -s -w 120
}

# available_names APT_OPTION... -- PACKAGE...: sets `names` to those that apt has, choosing among alternatives.
available_names() {
    local options=() package name unavailable=()
    while [[ $1 != -- ]]; do options+=("$1") && shift; done
    local policy wanted=("${@:2}")
    # shellcheck disable=SC2068 # alternatives become separate words
    policy=$(LC_ALL=C apt-cache "${options[@]}" policy ${wanted[@]//|/ } |
        awk '/^[^ ]/ { name = $1 } $1 == "Candidate:" && $2 != "(none)" { print name }')
    names=()
    for package in "${wanted[@]}"; do
        for name in ${package//|/ }; do
            if grep -qxF "$name:" <<<"$policy"; then names+=("$name") && continue 2; fi
        done
        unavailable+=("$package")
    done
    ((${#unavailable[@]} == 0)) || name_missing "apt does not have every package" "${unavailable[@]}"
}

install_packages() {
    if ! as_root true; then
        name_missing "installing takes root, which sudo did not give" "$@"
        return
    fi
    local names
    as_root apt-get update -qq || true # one broken source need not matter
    available_names -- "$@"
    ((${#names[@]})) || return 0
    # A dependency may bring a timer, or upgrade a library of a running service. These keep it from being started.
    as_root env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 NEEDRESTART_SUSPEND=1 \
        apt-get install -q -y --no-install-recommends --no-remove "${names[@]}"
}

# launcher NAME PROGRAM [ARGUMENT...]: `launcher_variables` are set for it.
launcher() {
    [[ -x $2 ]] || return 0
    {
        echo '#!/usr/bin/env bash'
        printf 'export %q\n' "${launcher_variables[@]}"
        printf 'exec%s "$@"\n' "$(printf ' %q' "${@:2}")"
    } >"$tools/bin/$1"
    chmod +x "$tools/bin/$1"
}

# These programs expect to be under /, and are told where their other files are.
write_launchers() {
    local root=$tools/root name option helpers=() libraries
    libraries=$(find "$root" -name 'lib*.so*' -printf '%h\n' | sort -u | paste -sd :)
    local launcher_variables=("LD_LIBRARY_PATH=$libraries")
    mkdir -p "$tools/bin"
    for name in chromedriver debuginfod ssh ssh-keygen prometheus promtool prometheus-node-exporter redis-server redis-benchmark tmux; do
        launcher "$name" "$root/usr/bin/$name"
    done
    # Ubuntu's /usr/bin/perf is a wrapper, which fails unless linux-tools is installed for the running kernel.
    for name in "$root"/usr/bin/perf {"$root",}/usr/lib/linux-tools-*/perf; do launcher perf "$name"; done
    launcher vim "$root/usr/bin/vim.basic"
    launcher man "$root/usr/bin/man" --config-file "$root/etc/manpath.config"
    launcher chromium-headless-shell "$root/usr/lib/chromium/chromium-headless-shell"
    launcher systemd-analyze "$root/usr/bin/systemd-analyze"
    launcher zsh "$(find "$root" -path '*/bin/zsh' -type f)"
    for option in SshdSessionPath=sshd-session SshdAuthPath=sshd-auth; do
        if [[ -x $root/usr/lib/openssh/${option#*=} ]]; then helpers+=(-o "${option/=/=$root/usr/lib/openssh/}"); fi
    done
    launcher sshd "$root/usr/sbin/sshd" "${helpers[@]}"
}

# With package lists of its own, this takes no privilege.
unpack_packages() {
    local work=$tools/apt names
    local options=(-o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")
    rm -rf "$work"
    mkdir -p "$work"/{lists/partial,cache/archives/partial,packages} "$tools/root"
    apt-get "${options[@]}" update -qq || true
    available_names "${options[@]}" -- "$@"
    if ((${#names[@]})); then
        # What the host has in an older version is good enough. The driver gets the headless shell, not the whole browser.
        mapfile -t names < <(printf '%s\n' "${names[@]}" | sed -n /^chromium-driver$/p
            printf '%s\n' "${names[@]}" | grep -vx chromium-driver |
                LC_ALL=C xargs -r apt-get "${options[@]}" install --simulate --no-install-recommends |
                awk '$1 == "Inst" && $3 !~ /^\[/ { print $2 }')
        ((${#names[@]} == 0)) || (cd "$work/packages" && apt-get "${options[@]}" download -qq "${names[@]}")
        find "$work/packages" -name '*.deb' -print0 | xargs -0 -r -P "$(nproc)" -I PACKAGE dpkg-deb -x PACKAGE "$tools/root"
        write_launchers
    fi
    rm -rf "$work"
}

# provide GROUP...: gets what the functions require_GROUP of scripts/requirements.sh ask for.
provide() {
    local group installs unpacks
    missing=()
    for group in "$@"; do "require_$group"; done
    ((${#missing[@]})) || return 0
    mapfile -t installs < <(missing_of require recommend)
    mapfile -t unpacks < <(missing_of unpack)
    if ! command -v apt-get >/dev/null; then
        name_missing "this system has no apt-get, so nothing is installed" "${installs[@]}" "${unpacks[@]}"
        return
    fi
    announce "Will install with apt, with their dependencies" "${installs[@]}"
    announce "Will unpack under build/tools, and not install" "${unpacks[@]}"
    ((${#installs[@]} == 0)) || install_packages "${installs[@]}"
    ((${#unpacks[@]} == 0)) || unpack_packages "${unpacks[@]}"
}
