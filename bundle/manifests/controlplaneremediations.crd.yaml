# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controlplaneremediations.machine.openshift.io
spec:
  group: machine.openshift.io
  names:
    kind: ControlPlaneRemediation
    plural: controlplaneremediations
    singular: controlplaneremediation
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          The health check's request to repair the master Machine of this name. quorate
          decides whether to.
        properties:
          spec:
            description: It has no fields.
            type: object
        type: object
    served: true
    storage: true
