# shellcheck shell=bash
# For the scripts that make and boot a guest.

# The host's own sources of Debian's packages, as lines of a sources.list.
debian_sources() {
    # shellcheck disable=SC2016 # apt's own variables
    apt-get indextargets --format 'deb $(REPO_URI) $(RELEASE) main' 'Origin: Debian' 'Identifier: Packages' | sort -u
}

# judge LOG: prints the checks in a guest's console. Fails if one failed, or if the guest did not get to their end.
judge() {
    local lines
    lines=$(tr -d '\r' <"$1")
    if grep -q '^all checks ran$' <<<"$lines" && ! grep -q '^FAILED ' <<<"$lines"; then
        grep '^ok ' <<<"$lines"
        return
    fi
    tail -n 200 <<<"$lines"
    echo "The guest failed or ended early; its console is in $1" >&2
    return 1
}

# kernel_of RELEASE ARCHITECTURE METAPACKAGE FOLDER: puts the kernel that it depends on at FOLDER/vmlinuz, once.
kernel_of() {
    local apt=$4/apt host_release package
    [[ -f $4/vmlinuz ]] && return
    mkdir -p "$apt/lists/partial"
    host_release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    debian_sources | grep " $host_release main" | sed "s/ $host_release/ $1/" >"$apt/sources.list"
    local options=(-qq -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt" -o "Dir::Etc::SourceList=$apt/sources.list"
        -o Dir::Etc::SourceParts=/dev/null -o Dir::State::Status=/dev/null -o "APT::Architecture=$2" -o "APT::Architectures=$2"
        -o "APT::Sandbox::User=$(id -un)")
    apt-get "${options[@]}" update
    package=$(apt-cache "${options[@]}" show "$3" | sed -n 's/^Depends: \(linux-image-[^ ,]*\).*/\1/p' | head -n 1)
    (cd "$apt" && apt-get "${options[@]}" download "$package")
    dpkg-deb --fsys-tarfile "$apt"/*.deb | tar -xO --wildcards './boot/vmlinuz-*' >"$apt/vmlinuz"
    mv "$apt/vmlinuz" "$4"
    rm -rf "$apt"
}
