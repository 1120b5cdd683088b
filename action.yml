# The GitHub action. examples/ci/github.yml is a whole workflow that uses it.
name: sconverge
description: Validate, plan and rehearse a pull request's Slurm specs, and say it all in one comment

inputs:
  path:
    description: The folder of the specs. By default specs/ if there is one, else the whole repository
    default: ""
  rehearse:
    description: With false, no rehearsal is run, and the container need not be privileged
    default: "true"
  incomplete:
    description: What to do if a part of the change could not be rehearsed, warn or fail
    default: warn
  token:
    description: Posts the comment. No other step gets it
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Name the build
      id: build
      shell: sh
      run: |
        key=$("$GITHUB_ACTION_PATH/packaging/ci-install.sh" --key)
        echo "key=$key" >>"$GITHUB_OUTPUT"

    - uses: actions/cache/restore@v4
      id: cache
      with:
        path: /var/tmp/sconverge-build
        key: sconverge-${{ steps.build.outputs.key }}

    - name: Install
      id: install
      shell: sh
      run: |
        "$GITHUB_ACTION_PATH/packaging/ci-install.sh" /var/tmp/sconverge-build
        # The workspace belongs to the runner's user, not the container's.
        git config --global --add safe.directory "$GITHUB_WORKSPACE"

    # Saved now, so that a pull request which fails does not build again.
    - uses: actions/cache/save@v4
      if: ${{ steps.cache.outputs.cache-hit != 'true' }}
      with:
        path: /var/tmp/sconverge-build
        key: sconverge-${{ steps.build.outputs.key }}

    # HEAD is the pull request merged into its base, so its first parent is the base. If a spec is
    # invalid there, `plan --base` looks for it in the 20 commits before that.
    - uses: actions/checkout@v4
      id: checkout
      if: ${{ github.event_name == 'pull_request' }}
      with:
        fetch-depth: 22
        persist-credentials: false

    - name: Validate
      if: ${{ steps.checkout.outcome == 'success' }}
      shell: sh
      env:
        SPECS: ${{ inputs.path }}
      run: sconverge validate ${SPECS:+"$SPECS"} --base 'HEAD^1' --format github

    # An invalid spec fails this step too, but the plan still says why.
    - name: Plan
      if: ${{ !cancelled() && steps.checkout.outcome == 'success' }}
      shell: sh
      env:
        SPECS: ${{ inputs.path }}
      run: sconverge plan ${SPECS:+"$SPECS"} --base 'HEAD^1' --format markdown >"$RUNNER_TEMP/plan.md"

    - name: Rehearse
      if: ${{ !cancelled() && steps.checkout.outcome == 'success' && inputs.rehearse == 'true' }}
      shell: sh
      env:
        SPECS: ${{ inputs.path }}
        INCOMPLETE: ${{ inputs.incomplete }}
      run: |
        # Ubuntu restricts the user namespaces that the sandbox needs. That is lifted only on
        # GitHub's own machines, each of which is thrown away after one job.
        limit=/proc/sys/kernel/apparmor_restrict_unprivileged_userns
        if [ "${RUNNER_ENVIRONMENT:-}" = github-hosted ] && [ -w "$limit" ]; then
          echo 0 >"$limit"
        fi
        status=0
        sconverge rehearse ${SPECS:+"$SPECS"} --base 'HEAD^1' --format markdown >"$RUNNER_TEMP/rehearsal.md" || status=$?
        if [ "$status" = 3 ] && [ "$INCOMPLETE" = warn ]; then
          echo "::warning title=Rehearsal incomplete::A part of this change was not tried. The comment says which."
          status=0
        fi
        exit "$status"

    - name: Comment
      if: ${{ !cancelled() && steps.checkout.outcome == 'success' }}
      shell: sh
      env:
        GITHUB_TOKEN: ${{ inputs.token }}
      run: |
        cd "$RUNNER_TEMP"
        touch plan.md rehearsal.md
        # A rehearsal that has not passed is what a reviewer must see first.
        if grep -Eq '^### .*: (failed|incomplete)' rehearsal.md; then
          cat rehearsal.md plan.md
        else
          cat plan.md rehearsal.md
        fi >comment.md
        if [ -s comment.md ]; then
          sconverge comment comment.md
        fi
