# For `promtool test rules`.
rule_files: [../../../examples/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'sconverge_cluster_status{cluster="alder",status="failed"}', values: 1+0x40}
      - {series: 'sconverge_cluster_status{cluster="birch",status="failed"}', values: 1+0x5 0+0x34}
      - {series: 'sconverge_cluster_drifted{cluster="alder"}', values: 1+0x40}
      - {series: 'sconverge_cluster_drifted{cluster="birch"}', values: 1+0x40}
      - {series: 'sconverge_cluster_paused{cluster="alder"}', values: 1+0x40}
      - {series: 'sconverge_cluster_paused{cluster="birch"}', values: 0+0x40}
      - {series: 'sconverge_cluster_health{cluster="alder",health="down"}', values: 1+0x40}
      - {series: 'sconverge_cluster_health{cluster="birch",health="degraded"}', values: 1+0x40}
      - {series: sconverge_fetch_failing, values: 1+0x40}
      - {series: sconverge_commit_refused, values: 1+0x20 0+0x19}
    alert_rule_test:
      - alertname: SconvergeDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: sconverge}
            exp_annotations: {summary: "sconverge does not answer, so no cluster is being converged."}
      - alertname: SconvergeClusterFailed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, cluster: alder, status: failed}
            exp_annotations: {summary: alder fails to converge.}
      - alertname: SconvergeClusterRunsNoJobs
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: critical, cluster: alder, health: down}
            exp_annotations: {summary: alder is down.}
      - alertname: SconvergeClusterDrifted
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, cluster: birch}
            exp_annotations: {summary: "birch differs from its spec, and is not healing."}
      # A refused commit has an alert of its own.
      - {alertname: SconvergeFetchFailing, eval_time: 20m, exp_alerts: []}
      - alertname: SconvergeFetchFailing
        eval_time: 37m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: Git cannot be fetched. Clusters are kept at their last good specs.}
