# Cases for `promtool test rules`. Each series has one sample an hour, since days would take long by the minute.
rule_files: [../../../../charts/quartet/monitoring/alerts.yaml]
evaluation_interval: 1h
tests:
  - name: a held update is normal for days
    interval: 1h
    input_series:
      - {series: 'quartet_updates_pending{job="quartet-workload-controller",namespace="q",kind="LLMInferenceService"}', values: 3x80}
      - {series: 'quartet_updates_pending{job="quartet-isvc-controller",namespace="q",kind="InferenceService"}', values: 0x80}
    promql_expr_test:
      - expr: &QuartetUpdatesPending count by (kind) (ALERTS{alertname="QuartetUpdatesPending",alertstate="firing"})
        eval_time: 71h
        exp_samples: []
      - expr: *QuartetUpdatesPending
        eval_time: 73h
        exp_samples: [{labels: '{kind="LLMInferenceService"}', value: 1}]
