# Checks every merge request, and comments what it would change and cost. Copy it to
# .gitlab-ci.yml, or include it from there.
#
# It holds no credentials for any cluster and runs nothing from a spec. To get comments, add a
# masked variable GITLAB_TOKEN: a project access token with the Reporter role and the api scope.
# Without it, as in a fork's own pipeline, the plan goes to the job's log. Read a fork's changes to
# this file before you run its pipeline in your project, where it would see that token.
sconverge:
  image: debian:12
  interruptible: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    # Set these: the git URL of sconverge's source, and the tag or full commit id to build.
    SCONVERGE_URL: ""
    SCONVERGE_REF: main
  before_script:
    - |
      : "${SCONVERGE_URL:?set it in the variables of this job}"
      apt-get update -q
      apt-get install -qy --no-install-recommends ca-certificates git make tzdata
      source=$(mktemp -d)
      git init -q "$source"
      git -C "$source" fetch -q --depth 1 "$SCONVERGE_URL" "$SCONVERGE_REF"
      git -C "$source" checkout -q FETCH_HEAD
      make -C "$source" install
      git config --global --add safe.directory "$CI_PROJECT_DIR"
  script:
    - |
      # With merged results, HEAD already holds the target branch, so that is the base.
      base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}
      git fetch -q --depth 1 origin "$base"
      # An invalid spec fails the job, but only after the comment has said why.
      status=0
      sconverge validate --base "$base" --format junit >sconverge.xml || status=$?
      plan=$(mktemp)
      sconverge plan --base "$base" --format markdown >"$plan" || status=$?
      if [ -s "$plan" ]; then
        sconverge comment "$plan"
      fi
      exit "$status"
  artifacts:
    when: always
    reports:
      junit: sconverge.xml
