# Written by `make generate`. Do not edit.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    rbac.ext-remediation/aggregate-to-ext-remediation: "true"
  name: quorate-health-check
rules:
- apiGroups:
  - machine.openshift.io
  resources:
  - controlplaneremediationtemplates
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - machine.openshift.io
  resources:
  - controlplaneremediations
  verbs:
  - get
  - list
  - watch
  - create
  - delete
