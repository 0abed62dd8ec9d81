# Written by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controlplaneremediationtemplates.machine.openshift.io
spec:
  group: machine.openshift.io
  names:
    kind: ControlPlaneRemediationTemplate
    plural: controlplaneremediationtemplates
    singular: controlplaneremediationtemplate
  scope: Namespaced
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: >-
          Has the masters' health check make a request, in place of deleting a Machine.
          quorate keeps it.
        properties:
          spec:
            description: What is asked for.
            properties:
              template:
                description: The request to make.
                properties:
                  spec:
                    description: It has no fields.
                    type: object
                type: object
            type: object
        type: object
    served: true
    storage: true
