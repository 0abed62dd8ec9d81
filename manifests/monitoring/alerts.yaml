# Each rule drops the pod's labels and the reason, so that a change of either does not restart its clock. Its
# description looks up the Machines and the reasons.
# `runbook` is a path in quorate's source tree. docs/monitoring.md says how to make it a link.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: quorate
  namespace: openshift-machine-api
  labels:
    app.kubernetes.io/name: quorate
spec:
  groups:
  - name: quorate
    rules:
    # The only alert for a death that repair sees to. No upgrade, cordon or maintenance raises it.
    - alert: QuorateMasterDown
      expr: max by (namespace, machine) (quorate_master_down) == 1
      for: 2m
      labels: {severity: warning}
      annotations:
        summary: Master {{ $labels.machine }} is down.
        description: >-
          {{ range printf `max by (reason) (quorate_master_down{machine=%q})` $labels.machine | query }}{{ $labels.machine }}: {{ .Labels.reason }}. {{ end }}`quorate status` says when it is repaired, or why it is not.
        runbook: docs/runbook.md#quoratemasterdown
    - alert: QuorateMasterFlapping
      expr: max by (namespace, machine) (quorate_master_flapping) == 1
      labels: {severity: warning}
      annotations:
        summary: Master {{ $labels.machine }} keeps going down.
        description: "{{ $labels.machine }}: MasterFlapping. It has gone down three times in a day."
        runbook: docs/runbook.md#quoratemasterflapping
    # A repair or an upgrade that keeps to its deadlines has no voter to spare either, and needs nobody.
    - alert: QuorateQuorumAtRisk
      expr: >-
        min by (namespace) (quorate_tolerable_failures) == 0
        and on (namespace) max by (namespace) (quorate_waits{overdue="true"}) > 0
      for: 15m
      labels: {severity: critical}
      annotations:
        summary: etcd cannot lose another voter, and nothing is mending that.
        description: >-
          {{ range query `max by (subject, reason) (quorate_waits{overdue="true"})` | sortByLabel "subject" }}{{ .Labels.subject }}: {{ .Labels.reason }}. {{ end }}For 15 minutes etcd has had no voter to spare, and something has been past its deadline.
        runbook: docs/runbook.md#quoratequorumatrisk
    - alert: QuorateWaitOverdue
      expr: >-
        max by (namespace) (
        quorate_waits{overdue="true", reason!~"MasterUnhealthy|HostKept"}
        or quorate_waits{overdue="true"} unless on (namespace) quorate_master_down) > 0
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: The control plane needs a person.
        description: >-
          {{ range query `max by (subject, reason) (quorate_waits{overdue="true"})` | sortByLabel "subject" }}{{ .Labels.subject }}: {{ .Labels.reason }}. {{ end }}For 10 minutes something has been past its deadline. `quorate status` has its remedy.
        runbook: docs/runbook.md#quoratewaitoverdue
    - alert: QuorateDeletionHeldTooLong
      expr: max by (namespace) (quorate_deletions_held) > 0
      for: 1h
      labels: {severity: warning}
      annotations:
        summary: A deleted master cannot leave.
        description: >-
          {{ range query `max by (machine, reason) (quorate_deletions_held)` | sortByLabel "machine" }}{{ .Labels.machine }}: {{ .Labels.reason }}. {{ end }}The gate has been holding a deleting master for an hour. `quorate status` says why.
        runbook: docs/runbook.md#quoratedeletionheldtoolong
    - alert: QuorateRolloutFailed
      expr: max by (namespace) (quorate_condition{reason=~"RolledBack|AttemptsExhausted"}) == 1
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: New masters keep failing.
        description: >-
          {{ range query `max by (reason) (quorate_condition{reason=~"RolledBack|AttemptsExhausted"})` | sortByLabel "reason" }}{{ .Labels.reason }}. {{ end }}A change was rolled back, or a slot is out of attempts. `quorate status` has the last error.
        runbook: docs/runbook.md#quoraterolloutfailed
    # The reasons that are left out are an admin's choice, or end by themselves. A master that is down has its own alert.
    - alert: QuorateRepairStopped
      expr: >-
        max by (namespace) (quorate_condition{type="RepairAllowed", status!="True",
        reason!~"Disabled|Paused|PausedByAdmin|NoSpareCapacity|HostKept|NoVoterToSpare|NodeCordoned|Upgrading"}) == 1
        unless on (namespace) quorate_master_down
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: A dead master would not be replaced.
        description: >-
          {{ range query `max by (reason) (quorate_condition{type="RepairAllowed"})` | sortByLabel "reason" }}{{ .Labels.reason }}. {{ end }}Repair has been stopped for 15 minutes. The condition RepairAllowed says more.
        runbook: docs/runbook.md#quoraterepairstopped
    - alert: QuorateLoadBalancerOutOfStep
      expr: max by (namespace) (quorate_condition{type="LoadBalancersSynced", status="False"}) == 1
      for: 30m
      labels: {severity: warning}
      annotations:
        summary: A load balancer does not match the masters.
        description: >-
          {{ range query `max by (reason) (quorate_condition{type="LoadBalancersSynced"})` | sortByLabel "reason" }}{{ .Labels.reason }}. {{ end }}A balancer has been unreachable or wrong for 30 minutes. The condition LoadBalancersSynced names it.
        runbook: docs/runbook.md#quorateloadbalanceroutofstep
    - alert: QuorateMasterReplaced
      expr: time() - max by (namespace, machine, cause) (quorate_last_replacement_timestamp_seconds{cause!~"Added|Retired"}) < 3600
      labels: {severity: info}
      annotations:
        summary: A master was replaced.
        description: "{{ $labels.machine }}: {{ $labels.cause }}. It was replaced in the last hour. `quorate history` says how that went."
        runbook: docs/runbook.md#quoratemasterreplaced
    # The range bridges a change of leader, which would otherwise restart so long a clock.
    - alert: QuoratePauseForgotten
      expr: max by (namespace) (max_over_time(quorate_paused[10m])) == 1
      for: 24h
      labels: {severity: warning}
      annotations:
        summary: quorate has been paused for a day.
        description: >-
          {{ range query `max by (reason) (quorate_paused)` | sortByLabel "reason" }}{{ .Labels.reason }}. {{ end }}Rollouts or repair have been paused for 24 hours. `quorate status` says how to resume.
        runbook: docs/runbook.md#quoratepauseforgotten
    - alert: QuorateMaintenanceForgotten
      expr: >-
        max by (namespace, subject) (max_over_time(quorate_waits{reason=~"NodeCordoned|UnderMaintenance"}[10m])) > 0
      for: 24h
      labels: {severity: warning}
      annotations:
        summary: A master has been out of service for a day.
        description: >-
          {{ range printf `max by (reason) (quorate_waits{subject=%q})` $labels.subject | query }}{{ $labels.subject }}: {{ .Labels.reason }}. {{ end }}For 24 hours no other master could have been repaired.
        runbook: docs/runbook.md#quoratemaintenanceforgotten
    # Longer than a standby waits for a dead leader's Lease.
    - alert: QuorateNoLeader
      expr: absent(quorate_leader == 1)
      for: 5m
      labels: {severity: warning, namespace: openshift-machine-api}
      annotations:
        summary: No replica of quorate is acting.
        description: For 5 minutes no replica has held the Lease. No dead master is repaired, a deleted one stays held, and the other alerts are blind.
        runbook: docs/runbook.md#quoratenoleader
