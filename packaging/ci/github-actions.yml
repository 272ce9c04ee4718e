# Passes a pull request only if its benchmark is shown to be at most 2% slower than its base's.
# Copy this to .github/workflows/, set the repository variable RINGSIDE_URL to where you keep the portable archive,
# and adapt BUILD and BENCHMARK.
name: Benchmark
on: pull_request
permissions:
  contents: read
env:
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
        env:
          RINGSIDE_URL: ${{ vars.RINGSIDE_URL }}
        # With these capabilities, ringside sees the runner's other tasks and can leave out disturbed iterations.
        # The benchmark still runs as the job's user.
        run: |
          curl -fsSL "$RINGSIDE_URL" | sudo tar -C /usr/local --no-overwrite-dir -xzf - bin
          sudo setcap cap_sys_admin,cap_ipc_lock,cap_sys_nice,cap_sys_ptrace,cap_syslog+ep /usr/local/bin/ringsided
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
