# Passes a merge request only if its benchmark is shown to be at most 2% slower than its base's.
# Include this in .gitlab-ci.yml, and adapt the image and the first four variables, of which two name the portable
# archive. The runner must be privileged, or at least allow perf_event_open.
benchmark:
  image: buildpack-deps:stable
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    RINGSIDE_URL: https://example.com/ringside-0.1.0-x86_64.tar.gz
    RINGSIDE_SHA256: what sha256sum prints for it
    BUILD: make
    BENCHMARK: benchmark
    GIT_DEPTH: "0"
  before_script:
    - curl -fsSL "$RINGSIDE_URL" -o /tmp/ringside.tar.gz
    - echo "$RINGSIDE_SHA256  /tmp/ringside.tar.gz" | sha256sum --check
    - tar -C /usr/local --no-overwrite-dir --keep-directory-symlink -xzf /tmp/ringside.tar.gz bin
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
