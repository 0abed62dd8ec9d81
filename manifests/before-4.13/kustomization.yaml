# Leaves out a field of the PodDisruptionBudget that Kubernetes 1.25 does not know. Use it with before-4.17.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
- patch: |
    apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: quorate, namespace: openshift-machine-api}
    spec:
      unhealthyPodEvictionPolicy: null
