# For spec.repair.firstTry. quorate may do whatever the installed remediators offer under this label, and only in its
# own namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate-remediation
aggregationRule:
  clusterRoleSelectors:
  - matchLabels:
      rbac.ext-remediation/aggregate-to-ext-remediation: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quorate-remediation
  namespace: openshift-machine-api
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate-remediation}
subjects:
- {kind: ServiceAccount, name: quorate, namespace: openshift-machine-api}
