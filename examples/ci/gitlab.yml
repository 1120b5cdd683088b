# Checks every merge request, rehearses it on real Slurm, and comments what it would change and
# cost. Copy it to .gitlab-ci.yml, or include it from there.
#
# It holds no credentials for any cluster, and runs a spec's code only in a sandbox. For comments, add
# a masked variable GITLAB_TOKEN: a project access token with the Reporter role and the api scope.
# Without it, as in a fork's own pipeline, the plan goes to the job's log. Read a fork's changes to
# this file before you run its pipeline in your project, where it would see that token.
sconverge:
  # The image decides which Slurm rehearses: debian:12 has 22.05, and debian:13 has 24.11.
  image: debian:12
  interruptible: true
  # A part of the change could not be rehearsed. That shows as a warning; without this line it fails.
  allow_failure: {exit_codes: 3}
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    # Set these: the git URL of sconverge's source, and the tag or full commit id to build.
    SCONVERGE_URL: ""
    SCONVERGE_REF: main
    # The sandbox needs a runner whose containers are privileged. Without one, set this to "false".
    REHEARSE: "true"
  cache:
    key: sconverge
    paths: [.sconverge-build]
    when: always
  before_script:
    - |
      : "${SCONVERGE_URL:?set it in the variables of this job}"
      apt-get update -q
      apt-get install -qy --no-install-recommends ca-certificates git
      source=$(mktemp -d)
      git init -q "$source"
      git -C "$source" fetch -q --depth 1 "$SCONVERGE_URL" "$SCONVERGE_REF"
      git -C "$source" checkout -q FETCH_HEAD
      "$source/packaging/ci-install.sh" .sconverge-build
      git config --global --add safe.directory "$CI_PROJECT_DIR"
  script:
    - |
      # With merged results, HEAD already holds the target branch, so that is the base.
      base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
      # If a spec is invalid in the base, `plan --base` looks for it in the 20 commits before that.
      git fetch -q --depth 21 origin "$base"
      # An invalid spec fails the job, but only after the comment has said why.
      status=0
      sconverge validate --base "$base" --format junit >sconverge.xml || status=$?
      plan=$(mktemp) rehearsal=$(mktemp)
      sconverge plan --base "$base" --format markdown >"$plan" || status=$?
      first=$plan second=$rehearsal
      # A rehearsal that has not passed is what a reviewer must see first.
      if [ "$REHEARSE" = true ]; then
        sconverge rehearse --base "$base" --format markdown >"$rehearsal" ||
          { status=$((status ? status : $?)) first=$rehearsal second=$plan; }
      fi
      if [ -s "$plan" ]; then
        cat "$first" "$second" | sconverge comment
      fi
      exit "$status"
  artifacts:
    when: always
    reports:
      junit: sconverge.xml
