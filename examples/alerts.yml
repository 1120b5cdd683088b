# Prometheus alerts for `sconverge serve`, scraped as the job "sconverge".
groups:
  - name: sconverge
    rules:
      - alert: SconvergeDown
        expr: up{job="sconverge"} == 0 or absent(up{job="sconverge"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: sconverge does not answer, so no cluster is being converged.

      - alert: SconvergeStateUnreadable
        expr: sconverge_state_readable == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The state folder cannot be read, so no alert about a cluster can fire.

      - alert: SconvergeFetchFailing
        expr: sconverge_fetch_failing == 1 unless sconverge_commit_refused == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Git cannot be fetched. Clusters are kept at their last good specs.

      - alert: SconvergeCommitRefused
        expr: sconverge_commit_refused == 1
        labels: {severity: critical}
        annotations:
          summary: The newest commit is not signed by a trusted key.

      - alert: SconvergeSpecInvalid
        expr: sconverge_revision_invalid == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The newest commit has an invalid spec.

      - alert: SconvergePassesKilled
        expr: increase(sconverge_killed_passes_total[1h]) > 2
        labels: {severity: warning}
        annotations:
          summary: Passes crash or run out of time. The log names the clusters.

      - alert: SconvergeClusterFailed
        expr: sconverge_cluster_status{status="failed"} == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }} fails to converge."

      - alert: SconvergeClusterRunsNoJobs
        expr: sconverge_cluster_health{health=~"down|unreachable"} == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }} is {{ $labels.health }}."

      - alert: SconvergeHostUnreachable
        expr: sconverge_cluster_held_steps{reason="unreachable"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A host of {{ $labels.cluster }} does not answer."

      - alert: SconvergeClusterStalled
        expr: sconverge_cluster_status{status="stalled"} == 1
        labels: {severity: warning}
        annotations:
          summary: "Jobs hold a change to {{ $labels.cluster }} past its drain deadline."

      - alert: SconvergeClusterNeedsAPerson
        expr: sconverge_cluster_held_steps{reason=~"approval|manual"} > 0
        for: 4h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} is held for a person ({{ $labels.reason }})."

      - alert: SconvergeClusterDrifted
        expr: sconverge_cluster_drifted == 1 unless sconverge_cluster_paused == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} differs from its spec, and is not healing."

      - alert: SconvergeClusterStillPaused
        expr: sconverge_cluster_paused == 1
        for: 24h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} has been paused for a day."

      # Keep the hour well above --interval and --pass-timeout.
      - alert: SconvergeClusterUnseen
        expr: time() - sconverge_cluster_last_pass_timestamp_seconds > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} has had no pass for an hour."
