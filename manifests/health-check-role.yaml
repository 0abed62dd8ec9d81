# OpenShift gives its health-check controller whatever has this label. That lets it ask quorate for a repair.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-health-check
  labels:
    rbac.ext-remediation/aggregate-to-ext-remediation: "true"
rules:
- apiGroups: [machine.openshift.io]
  resources: [controlplaneremediationtemplates]
  verbs: [get, list, watch]
- apiGroups: [machine.openshift.io]
  resources: [controlplaneremediations]
  verbs: [get, list, watch, create, delete]
