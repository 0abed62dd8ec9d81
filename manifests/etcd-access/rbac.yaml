apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorate-etcd-access
  namespace: openshift-etcd
rules:
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [etcd-client]
  verbs: [list]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [etcd-ca-bundle]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quorate-etcd-access
  namespace: openshift-etcd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quorate-etcd-access}
subjects:
- {kind: ServiceAccount, name: quorate, namespace: openshift-machine-api}
