# Passes a merge request only if its benchmark is shown to be at most 2% slower than its base's.
# Include this in .gitlab-ci.yml, set the CI/CD variable RINGSIDE_REPOSITORY to a clone URL of ringside,
# and adapt BUILD and BENCHMARK. The runner must be privileged, or at least allow perf_event_open.
benchmark:
  image: debian:12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    BUILD: make
    BENCHMARK: benchmark
    GIT_DEPTH: "0"
  before_script:
    - apt-get update && apt-get install -y git ca-certificates build-essential
    - git clone --depth 1 "$RINGSIDE_REPOSITORY" /opt/ringside
    - /opt/ringside/dev build
    - export PATH="$PATH:/opt/ringside/build/cli"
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
