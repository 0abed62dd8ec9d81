# Lets quorate read etcd's client certificate, for spec.etcd.manageMembers. Whoever holds that certificate can read
# and change everything in the cluster, every Secret included. docs/members.md says how to decide.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- rbac.yaml
