# shellcheck shell=bash
# The linters. Each reads every file of its language.

sources() {
    git ls-files --cached --others --exclude-standard --deduplicate -- "$@" | while read -r file; do
        if [[ -f $file ]]; then echo "$file"; fi
    done
}

tidy() {
    xargs --no-run-if-empty --max-procs "$(nproc)" -I FILE clang-tidy --quiet FILE "$@" 2>&1 |
        sed -E '/^[0-9]+ warnings? generated\.$/d'
}

# lint NODES: the analyzer gives up on a function after exploring so many states.
lint() {
    local status=0 analyzer=(-Xclang -analyzer-config -Xclang "max-nodes=$1")
    heading clang-format
    sources '*.c' '*.h' '*.cc' '*.cpp' '*.hpp' 'lib/*.js' 'tests/browser/*.js' | xargs clang-format --dry-run --Werror || status=1
    heading "Includes between folders"
    tests/check-includes || status=1
    heading shellcheck
    { sources '*.sh' '*.bash' && sources | xargs grep -lIE '^#!(/bin/sh|/usr/bin/env bash)$'; } | sort -u |
        grep -v '\.c$' | xargs shellcheck --external-sources || status=1
    heading "tsc, on the types of the report's script"
    tsc --allowJs --checkJs --noEmit --strict --target es2021 --lib es2021,dom,dom.iterable lib/report/page/*.js || status=1
    heading clang-tidy
    # The compiler's warnings are the build's business, and the database holds flags that only GCC knows.
    sources '*.c' ':!*.bpf.c' ':!tests' | tidy -p build --extra-arg=-w "${analyzer[@]/#/--extra-arg=}" || status=1
    sources 'tests/*.c' | tidy -p build --extra-arg=-w '--checks=-clang-analyzer-*' || status=1
    sources '*.bpf.c' | tidy -- -target bpf -O2 -w -idirafter "/usr/include/$(gcc -print-multiarch)" "${analyzer[@]}" \
        "-D__TARGET_ARCH_$(uname -m | sed 's/x86_64/x86/; s/aarch64/arm64/')" || status=1
    return $status
}
