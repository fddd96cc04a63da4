# Prometheus rules for Quartet. Each component must be scraped as the job quartet-<component>, with a
# namespace label, as the chart's ServiceMonitor does. Every selector starts with the job, which is
# where the chart adds the release's namespace.
groups:
  - name: quartet-controllers
    rules:
      - alert: QuartetControllerDown
        expr: absent(up{job="quartet-workload-controller"} == 1)
        for: 5m
        labels: {severity: critical, component: workload-controller}
        annotations:
          summary: No replica of workload-controller answers.
          description: Running models go on serving, but no change reaches them. Look at the Deployment's pods.
      - alert: QuartetControllerDown
        expr: absent(up{job="quartet-router-controller"} == 1)
        for: 5m
        labels: {severity: critical, component: router-controller}
        annotations:
          summary: No replica of router-controller answers.
          description: Existing routes go on working, but none is created or changed. Look at the Deployment's pods.
      - alert: QuartetControllerDown
        expr: absent(up{job="quartet-pool-migrator"} == 1)
        for: 5m
        labels: {severity: warning, component: pool-migrator}
        annotations:
          summary: No replica of pool-migrator answers.
          description: New routes use the v1 pool, and old ones stay where they are. Look at the Deployment's pods.
      - alert: QuartetControllerDown
        expr: absent(up{job="quartet-isvc-controller"} == 1)
        for: 5m
        labels: {severity: critical, component: isvc-controller}
        annotations:
          summary: No replica of isvc-controller answers.
          description: Running models go on serving, but no change reaches them. Look at the Deployment's pods.
      - alert: QuartetNoLeader
        expr: max by (namespace, job) (leader_election_master_status{job=~"quartet-.+",job!="quartet-router-controller"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: '{{ $labels.job }} runs, but no replica holds its Lease.'
          description: Check that its pods can reach the API server and update Leases.
      - alert: QuartetRouterSlotsUnheld
        expr: sum by (namespace) (quartet_router_slots_held{job="quartet-router-controller"}) < 8
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The routers hold only {{ $value }} of 8 slots.
          description: Services in the other slots get no routing changes. Look for a replica that holds fewer slots than it is assigned.
      - alert: QuartetRouterLosingSlots
        expr: sum by (namespace) (increase(quartet_router_slots_lost_total{job="quartet-router-controller"}[30m])) > 16
        labels: {severity: warning}
        annotations:
          summary: The routers keep failing to renew their Leases.
          description: The API server is slow or out of reach, or the pods are short of CPU.
      - alert: QuartetWritesBlocked
        expr: max by (namespace, job, reason) (quartet_writes_blocked{job=~"quartet-.+"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }} is blocked from writing: {{ $labels.reason }}.'
          description: KServe still runs, or the CRDs are not Quartet's. The controller's log gives the fix.
      - alert: QuartetReconcilesFailing
        expr: sum by (namespace, job) (rate(controller_runtime_reconcile_errors_total{job=~"quartet-.+"}[5m])) > 0.01
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }} keeps retrying.'
          description: A user's mistake is never retried, so the error is in the cluster or in the controller. Read its log.
      - alert: QuartetQueueSlow
        expr: histogram_quantile(0.9, sum by (namespace, job, le) (rate(workqueue_queue_duration_seconds_bucket{job=~"quartet-.+"}[5m]))) > 10
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Changes wait over 10 seconds for {{ $labels.job }}.
          description: Give it more CPU or --workers, or add replicas if it is the router.
      - alert: QuartetWriteLoop
        expr: sum by (namespace, job, group, resource) (rate(quartet_writes_total{job=~"quartet-.+",verb="update"}[5m])) > 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }} has been updating {{ $labels.resource }} for half an hour.'
          description: Quartet writes nothing at rest, so something else is probably undoing its changes.
  - name: quartet-services
    rules:
      - alert: QuartetServicesFailing
        expr: sum by (namespace, kind, reason) (quartet_services{job=~"quartet-.+",state="Failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} of kind {{ $labels.kind }} not Ready: {{ $labels.reason }}.'
          description: The message of each one's Ready condition gives the cause and the fix.
      - alert: QuartetServicesStuck
        expr: sum by (namespace, kind, reason) (quartet_services{job=~"quartet-.+",state="Waiting"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} of kind {{ $labels.kind }} waiting for an hour: {{ $labels.reason }}.'
          description: The message of each one's Ready condition says what it waits for.
      - alert: QuartetRolloutsFailing
        expr: sum by (namespace, kind, reason) (quartet_rollouts{job=~"quartet-.+",state="Failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} of kind {{ $labels.kind }} with a change that does not roll out: {{ $labels.reason }}.'
          description: Their earlier pods serve. The message of each one's RolledOut condition gives the cause and the fix.
      - alert: QuartetUpdatesPending
        expr: sum by (namespace, kind) (quartet_updates_pending{job=~"quartet-.+"}) > 0
        for: 3d
        labels: {severity: info}
        annotations:
          summary: '{{ $value }} of kind {{ $labels.kind }} with an update held for three days.'
          description: Give the annotation serving.kserve.io/rollout a new value on each, or set updatePolicy to Automatic.
      - alert: QuartetUpdatesPaused
        expr: max by (namespace, job) (quartet_updates_paused{job=~"quartet-.+"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }} has paused automatic updates.'
          description: A service did not become Ready after its update. The controller's log names it.
      - alert: QuartetPoolMigrationBlocked
        expr: sum by (namespace, reason) (quartet_pool_migrations_blocked{job="quartet-pool-migrator"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: 'Pool migration is blocked on {{ $value }} of the services: {{ $labels.reason }}.'
          description: The message of each one's PoolMigrationBlocked condition gives the fix.
