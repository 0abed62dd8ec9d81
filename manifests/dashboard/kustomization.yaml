apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
generatorOptions:
  disableNameSuffixHash: true
  labels:
    app.kubernetes.io/name: quorate
configMapGenerator:
- name: quorate-dashboard
  namespace: openshift-machine-api
  files: [quorate.json]
  options:
    labels:
      grafana_dashboard: "1"
# OpenShift's console looks only here.
- name: quorate-dashboard
  namespace: openshift-config-managed
  files: [quorate.json]
  options:
    labels:
      console.openshift.io/dashboard: "true"
