# Checks every pull request, and comments what it would change and cost. It lives in
# .github/workflows/sconverge.yml.
#
# It holds no credentials for any cluster and runs nothing from a spec. A pull request from a fork
# gets a read-only token, and the plan then goes to the run's summary. Keep the trigger as it is:
# pull_request_target would give forks a token that can write.
name: sconverge

on: pull_request

env:
  # Set these: the git URL of sconverge's source, and the tag or full commit id to build.
  SCONVERGE_URL: ""
  SCONVERGE_REF: main

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: sconverge-${{ github.ref }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 20
    steps:
      - name: Build sconverge
        id: build
        run: |
          : "${SCONVERGE_URL:?set it at the top of this workflow}"
          apt-get update -q
          apt-get install -qy --no-install-recommends ca-certificates git make tzdata
          source=$(mktemp -d)
          git init -q "$source"
          git -C "$source" fetch -q --depth 1 "$SCONVERGE_URL" "$SCONVERGE_REF"
          git -C "$source" checkout -q FETCH_HEAD
          make -C "$source" install
          # The workspace belongs to the runner's user, not the container's.
          git config --global --add safe.directory "$GITHUB_WORKSPACE"

      # HEAD is the pull request merged into its base, so its first parent is the base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false

      - name: Validate
        run: sconverge validate --base 'HEAD^1' --format github

      # An invalid spec fails this step too, but the plan still says why.
      - name: Plan
        id: plan
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: sconverge plan --base 'HEAD^1' --format markdown >"$RUNNER_TEMP/plan.md"

      - name: Comment
        if: ${{ !cancelled() && steps.plan.outcome != 'skipped' }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          if [ -s "$RUNNER_TEMP/plan.md" ]; then
            sconverge comment "$RUNNER_TEMP/plan.md"
          fi
