# Written by `cargo keep init --ci gitlab`. The runner must allow Docker-in-Docker.
keep:
  image: rust
  services:
    - docker:dind
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == @BRANCH@
  variables:
    KEEP_SOURCE: @SOURCE@
    MANIFEST: @MANIFEST@
    # The pins are judged against history.
    GIT_DEPTH: "0"
    GIT_SUBMODULE_STRATEGY: recursive
    DOCKER_HOST: tcp://docker:2376
    DOCKER_TLS_CERTDIR: /certs
    DOCKER_TLS_VERIFY: "1"
    DOCKER_CERT_PATH: /certs/client
  # GitLab can cache only what is inside the checkout.
  cache:
    key: keep-tool
    paths: [target/keep-tool]
    when: always
  script:
    # No commit may supply the program that checks it.
    - test -z "$(git ls-files target)"
    # From outside the checkout, so that its cargo config and toolchain file have no say. It builds only what is new.
    - (cd / && cargo install --locked --root "$CI_PROJECT_DIR/target/keep-tool" --git "$KEEP_SOURCE" cargo-keep)
    - (cd "$(dirname "$MANIFEST")" && rustup toolchain install --no-self-update)
    # In a merge request the base is found by itself. For a push it is the commit before, if that still exists.
    - base=$(git rev-parse --quiet --verify "$CI_COMMIT_BEFORE_SHA^{commit}") || base=
    # Exit 3 means that no test is kept yet.
    - target/keep-tool/bin/cargo-keep check --manifest-path "$MANIFEST" ${base:+--base "$base"} || [ $? = 3 ]
