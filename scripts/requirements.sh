# shellcheck shell=bash
# What each of dev's commands requires. A line gives the Debian package, with Ubuntu 24.04's name after a | if that
# differs, and then a check that passes if the host has it from anywhere. scripts/packages.sh defines the verbs.

require_build() {
    require meson has_program meson
    require ninja-build has_program ninja
    require pkg-config has_program pkg-config
    require gcc has_program cc
    require libc6-dev has_header stdio.h
    require clang has_program clang
    require 'bpftool|linux-tools-generic' bpf/find-bpftool
    require protobuf-c-compiler has_program protoc-c
    require libbpf-dev has_library libbpf
    require libdw-dev has_library libdw
    require libelf-dev has_library libelf
    require libglib2.0-dev has_library glib-2.0
    require libiberty-dev has_header libiberty/demangle.h
    require libinih-dev has_library inih
    require libjson-c-dev has_library json-c
    require liblzma-dev has_library liblzma
    require libpfm4-dev has_header perfmon/pfmlib.h
    require libprotobuf-c-dev has_library libprotobuf-c
    require libxxhash-dev has_library libxxhash
    require libzstd-dev has_library libzstd
    require libzycore-dev has_header Zycore/Types.h
    require libzydis-dev has_header Zydis/Zydis.h
    require zlib1g-dev has_library zlib
    recommend lowdown has_program lowdown
}

require_test_build() {
    require_build
    require g++ has_program c++
    require libcriterion-dev has_library criterion
}

has_libc_debug_info() {
    local id
    id=$(readelf -n "$(cc -print-file-name=libc.so.6)" | sed -n 's/.*Build ID: //p')
    [[ -f /usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug ]]
}

require_test() {
    require_test_build
    recommend binutils has_program objcopy
    recommend bsdextrautils has_program col
    recommend bsdutils has_program script
    recommend curl has_program curl
    recommend default-jdk-headless has_program javac
    recommend dwz has_program dwz
    recommend faketime has_program faketime
    recommend fontconfig-config test -f /etc/fonts/fonts.conf
    recommend golang-go has_program go
    recommend groff-base has_program nroff
    recommend hyperfine has_program hyperfine
    recommend iproute2 has_program ip
    recommend libbenchmark-dev has_header benchmark/benchmark.h
    recommend libc6-dbg has_libc_debug_info
    recommend libdevel-nytprof-perl test -f /usr/share/perl5/Devel/NYTProf/flamegraph.pl
    recommend libxml2-utils has_program xmllint
    recommend lld has_program ld.lld
    recommend python3 test -x /usr/bin/python3
    recommend llvm has_program llvm-dwp
    recommend mold has_program ld.mold
    recommend mount has_program mount
    recommend musl-tools has_program musl-gcc
    recommend nodejs has_program node
    recommend protobuf-compiler has_program protoc
    recommend rustc has_program rustc
    recommend strace has_program strace
    recommend util-linux has_program setpriv
    recommend xz-utils has_program xz

    # Installing these, or what they depend on, would start a service, add a user or change a file in /etc.
    unpack bash-completion has_tool_file usr/share/bash-completion/bash_completion
    unpack chromium-driver has_program chromedriver
    unpack chromium-headless-shell has_program chromedriver
    unpack debuginfod has_program debuginfod
    unpack 'linux-perf|linux-tools-generic' perf --version
    unpack man-db has_program man
    unpack openssh-client has_program ssh
    unpack openssh-server has_program sshd
    unpack prometheus has_program promtool
    unpack prometheus-node-exporter has_program prometheus-node-exporter
    unpack redis-server has_program redis-server
    unpack systemd has_program systemd-analyze
    unpack tmux has_program tmux
    unpack vim has_program vim
    unpack zsh has_program zsh
}

require_bench() {
    require_test
    recommend time test -x /usr/bin/time
}

require_lint() {
    require_test_build
    require git has_program git
    require clang-format has_program clang-format
    require clang-tidy has_program clang-tidy
    require shellcheck has_program shellcheck
    require node-typescript has_program tsc
}

require_fuzz() {
    require_test_build
    require libclang-rt-dev has_package libclang-rt-dev
    require llvm has_program llvm-dwp
    unpack 'linux-perf|linux-tools-generic' perf --version
}

# dpkg-buildpackage accepts only packages, wherever else the host has their contents from.
require_package() {
    require_build
    local package
    for package in git build-essential debhelper lintian man-db lowdown meson clang pkg-config; do
        require "$package" has_package "$package"
    done
}

require_portable() {
    require_build
    require dpkg-dev has_program dpkg-source
    require git has_program git
    require libbz2-dev has_header bzlib.h
    require xz-utils has_program xz
}

require_rpm() {
    require_build
    require git has_program git
    require rpm has_program rpmbuild
}

require_guests() {
    require mmdebstrap has_program mmdebstrap
}

require_vm_amd64() {
    require_test_build
    require_package
    require_guests
    require e2fsprogs has_program mke2fs
    require qemu-system-x86 has_program qemu-system-x86_64
}

require_vm_kernels() {
    require_guests
    require cpio has_program cpio
    require qemu-system-x86 has_program qemu-system-x86_64
}

require_vm_arm64() {
    require_build
    require_guests
    require cpio has_program cpio
    require g++-aarch64-linux-gnu has_program aarch64-linux-gnu-g++
    require qemu-system-arm has_program qemu-system-aarch64
}
