# A test holds these rules equal to the lists in src/controller/permissions.rs.
# resourceNames also limit a list or a watch, which must then select that name.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: quorate
  namespace: openshift-machine-api
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: quorate
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch, patch]
- apiGroups: [metrics.k8s.io]
  resources: [nodes]
  verbs: [list]
- apiGroups: [operator.openshift.io]
  resources: [etcds, kubeapiservers, kubecontrollermanagers, kubeschedulers, machineconfigurations]
  resourceNames: [cluster]
  verbs: [list, watch]
- apiGroups: [config.openshift.io]
  resources: [infrastructures]
  resourceNames: [cluster]
  verbs: [list, watch]
- apiGroups: [config.openshift.io]
  resources: [clusterversions]
  resourceNames: [version]
  verbs: [list, watch]
- apiGroups: [machineconfiguration.openshift.io]
  resources: [machineconfigpools]
  resourceNames: [master]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [cronjobs]
  verbs: [list, watch]
- apiGroups: [remediation.medik8s.io]
  resources: [nodehealthchecks]
  verbs: [list, watch]
- apiGroups: [config.openshift.io]
  resources: [proxies]
  resourceNames: [cluster]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: quorate
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: quorate}
subjects:
- {kind: ServiceAccount, name: quorate, namespace: openshift-machine-api}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorate
  namespace: openshift-machine-api
rules:
- apiGroups: [machine.openshift.io]
  resources: [controlplanes]
  resourceNames: [cluster]
  verbs: [list, watch, patch]
- apiGroups: [machine.openshift.io]
  resources: [controlplanes/status]
  resourceNames: [cluster]
  verbs: [patch]
- apiGroups: [machine.openshift.io]
  resources: [machines]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [machine.openshift.io]
  resources: [machinesets]
  verbs: [list, watch, create, patch, delete]
- apiGroups: [machine.openshift.io]
  resources: [machinehealthchecks]
  verbs: [list, watch, create]
- apiGroups: [machine.openshift.io]
  resources: [machinehealthchecks]
  resourceNames: [control-plane]
  verbs: [patch, delete]
- apiGroups: [machine.openshift.io]
  resources: [controlplaneremediations]
  verbs: [list, watch]
- apiGroups: [machine.openshift.io]
  resources: [controlplaneremediationtemplates]
  verbs: [create]
- apiGroups: [machine.openshift.io]
  resources: [controlplaneremediationtemplates]
  resourceNames: [control-plane]
  verbs: [list, watch]
- apiGroups: [machine.openshift.io]
  resources: [controlplanemachinesets]
  resourceNames: [cluster]
  verbs: [list, watch, delete]
- apiGroups: [metal3.io]
  resources: [baremetalhosts]
  verbs: [list, watch]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: [metal3remediations]
  verbs: [list, watch, create, delete]
- apiGroups: [ipam.cluster.x-k8s.io]
  resources: [ipaddressclaims]
  verbs: [list, watch]
- apiGroups: [ipam.cluster.x-k8s.io]
  resources: [ipaddressclaims/status]
  verbs: [patch]
- apiGroups: [ipam.cluster.x-k8s.io]
  resources: [ipaddresses]
  verbs: [list, watch, create, delete]
- apiGroups: [""]
  resources: [events]
  verbs: [list, create, patch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [quorate]
  verbs: [list, watch, patch]
- apiGroups: [""]
  resources: [secrets]
  resourceNames:
  - aws-cloud-credentials
  - azure-cloud-credentials
  - gcp-cloud-credentials
  - quorate-cloud-credentials
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quorate
  namespace: openshift-machine-api
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quorate}
subjects:
- {kind: ServiceAccount, name: quorate, namespace: openshift-machine-api}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorate
  namespace: openshift-etcd
rules:
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [etcd-endpoints]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  resourceNames: [etcd-guard-pdb]
  verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quorate
  namespace: openshift-etcd
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quorate}
subjects:
- {kind: ServiceAccount, name: quorate, namespace: openshift-machine-api}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: quorate
  namespace: openshift-config-managed
rules:
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [kube-cloud-config, trusted-ca-bundle]
  verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: quorate
  namespace: openshift-config-managed
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: quorate}
subjects:
- {kind: ServiceAccount, name: quorate, namespace: openshift-machine-api}
