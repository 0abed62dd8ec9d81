# Each rule drops the pod's labels and the reason, so that a change of either does not restart its clock.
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
    # Longer than a master's reboot in an upgrade.
    - alert: QuorateQuorumAtRisk
      expr: min by (namespace) (quorate_tolerable_failures) == 0
      for: 20m
      labels: {severity: critical}
      annotations:
        summary: etcd cannot lose another voter.
        description: For 20 minutes the healthy voters have been a bare majority or fewer, or unknown.
        runbook: docs/runbook.md#quoratequorumatrisk
    # A master that has died is overdue at once, and repair has `unhealthyAfter` to begin before anyone is told.
    - alert: QuorateWaitOverdue
      expr: max by (namespace) (quorate_waits{overdue="true"}) > 0
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: The control plane needs a person.
        description: For 10 minutes something has been past its deadline. `quorate status` names it, with its remedy.
        runbook: docs/runbook.md#quoratewaitoverdue
    - alert: QuorateDeletionHeldTooLong
      expr: max by (namespace) (quorate_deletions_held) > 0
      for: 1h
      labels: {severity: warning}
      annotations:
        summary: A deleted master cannot leave.
        description: The gate has been holding a deleting master for an hour. `quorate status` says why.
        runbook: docs/runbook.md#quoratedeletionheldtoolong
    - alert: QuorateRolloutFailed
      expr: max by (namespace) (quorate_condition{reason=~"RolledBack|AttemptsExhausted"}) == 1
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: New masters keep failing.
        description: A change was rolled back, or a slot is out of attempts. `quorate status` has the last error.
        runbook: docs/runbook.md#quoraterolloutfailed
    # The reasons that are left out are an admin's choice, or end by themselves.
    - alert: QuorateRepairStopped
      expr: >-
        max by (namespace) (quorate_condition{type="RepairAllowed", status!="True",
        reason!~"Disabled|Paused|PausedByAdmin|NoSpareCapacity|DownAtUpgrade|FirstTry|Replacing|Upgrading"}) == 1
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: A dead master would not be replaced.
        description: Repair has been stopped for 15 minutes. The condition RepairAllowed says why.
        runbook: docs/runbook.md#quoraterepairstopped
    - alert: QuorateLoadBalancerOutOfStep
      expr: max by (namespace) (quorate_condition{type="LoadBalancersSynced", status="False"}) == 1
      for: 30m
      labels: {severity: warning}
      annotations:
        summary: A load balancer does not match the masters.
        description: A balancer has been unreachable or wrong for 30 minutes. The condition LoadBalancersSynced names it.
        runbook: docs/runbook.md#quorateloadbalanceroutofstep
    - alert: QuorateMasterReplaced
      expr: time() - max by (namespace, cause) (quorate_last_replacement_timestamp_seconds{cause!~"Added|Retired"}) < 3600
      labels: {severity: info}
      annotations:
        summary: A master was replaced.
        description: A master was replaced in the last hour. `quorate history` says why, and how it went.
        runbook: docs/runbook.md#quoratemasterreplaced
    # The range bridges a change of leader, which would otherwise restart so long a clock.
    - alert: QuoratePauseForgotten
      expr: max by (namespace) (max_over_time(quorate_paused[10m])) == 1
      for: 24h
      labels: {severity: warning}
      annotations:
        summary: quorate has been paused for a day.
        description: Rollouts or repair have been paused for 24 hours. `quorate status` says which, and how to resume.
        runbook: docs/runbook.md#quoratepauseforgotten
    # Longer than a standby waits for a dead leader's Lease.
    - alert: QuorateNoLeader
      expr: absent(quorate_leader == 1)
      for: 5m
      labels: {severity: warning, namespace: openshift-machine-api}
      annotations:
        summary: No replica of quorate is acting.
        description: For 5 minutes no replica has held the Lease. A deleted master stays held, and the other alerts are blind.
        runbook: docs/runbook.md#quoratenoleader
