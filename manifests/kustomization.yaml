# There is no Namespace here, because deleting openshift-machine-api would delete every Machine.
# Do not set `namespace` in an overlay either: the Roles are in three namespaces.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- crd.yaml
- rbac.yaml
- health-check-role.yaml
- remediation.yaml
- machine-set-policy.yaml
- network-policy.yaml
- deployment.yaml
labels:
- pairs:
    app.kubernetes.io/name: quorate
