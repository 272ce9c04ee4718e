# Passes a pull request only if its benchmark is shown to be at most 2% slower than its base's.
# Copy this to .github/workflows/, and adapt the four variables. The first two name the portable archive; they stand
# here because a pull request from a fork gets none of the repository's variables.
name: Benchmark
on: pull_request
permissions:
  contents: read
env:
  RINGSIDE_URL: https://example.com/ringside-0.1.0-x86_64.tar.gz
  RINGSIDE_SHA256: what sha256sum prints for it
  BUILD: make
  BENCHMARK: benchmark
jobs:
  compare:
    runs-on: ubuntu-latest
    defaults:
      run:
        shell: bash
    steps:
      - name: Install ringside
        # With these capabilities, ringside sees the runner's other tasks and can leave out disturbed iterations.
        # The benchmark still runs as the job's user. The folder is private, and is deleted with the job.
        run: |
          cd "$(mktemp -d -p "$RUNNER_TEMP")"
          curl -fsSL "$RINGSIDE_URL" -o ringside.tar.gz
          echo "$RINGSIDE_SHA256  ringside.tar.gz" | sha256sum --check
          tar -xzf ringside.tar.gz bin
          sudo setcap cap_sys_admin,cap_ipc_lock,cap_sys_nice,cap_sys_ptrace,cap_syslog+ep bin/ringsided
          echo "$PWD/bin" >>"$GITHUB_PATH"
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/checkout@v4
        with:
          path: head
      - name: Build both
        run: |
          (cd base && eval "$BUILD")
          (cd head && eval "$BUILD")
      - name: Compare
        run: |
          ringside compare --repeat 20 --fail-above 2% --markdown --junit benchmark.xml \
            -- "base/$BENCHMARK" ::: "head/$BENCHMARK" | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Save both runs
        if: ${{ !cancelled() }}
        run: |
          ringside save --run base -o base.ringside
          ringside save --run candidate -o candidate.ringside
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: benchmark
          path: |
            *.ringside
            benchmark.xml
