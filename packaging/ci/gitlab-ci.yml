# Passes a merge request only if its benchmark is shown to be at most 2% slower than its base's.
# Include this in .gitlab-ci.yml, set the CI/CD variable RINGSIDE_URL to where you keep the portable archive,
# and adapt the image, BUILD and BENCHMARK. The runner must be privileged, or at least allow perf_event_open.
benchmark:
  image: buildpack-deps:stable
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    BUILD: make
    BENCHMARK: benchmark
    GIT_DEPTH: "0"
  before_script:
    - curl -fsSL "$RINGSIDE_URL" | tar -C /usr/local --no-overwrite-dir -xzf - bin
  script:
    - git worktree add --force --detach /tmp/base "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
    - (cd /tmp/base && eval "$BUILD")
    - eval "$BUILD"
    - |
      status=0
      ringside compare --repeat 20 --fail-above 2% --markdown --junit benchmark.xml \
        -- "/tmp/base/$BENCHMARK" ::: "./$BENCHMARK" >benchmark.md || status=$?
      cat benchmark.md
      ringside save --run base -o base.ringside
      ringside save --run candidate -o candidate.ringside
      exit $status
  artifacts:
    when: always
    expose_as: benchmark
    paths: [benchmark.md, base.ringside, candidate.ringside]
    reports:
      junit: benchmark.xml
