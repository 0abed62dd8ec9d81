# Refuses to delete or scale the masters' MachineSets. Without it, quorate still holds the master and puts
# the set right, but the master is replaced. It needs Kubernetes 1.30, which is OpenShift 4.17.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: quorate-machine-sets
spec:
  matchConstraints:
    resourceRules:
    - apiGroups: [machine.openshift.io]
      apiVersions: ["*"]
      operations: [UPDATE, DELETE]
      resources: [machinesets, machinesets/scale]
  # By name, because the scale subresource shows no labels.
  matchConditions:
  - name: is-a-masters-set
    expression: oldObject.metadata.name.matches('-master-[0-4]-(controlplane|cp)$')
  validations:
  - expression: >-
      request.operation != 'DELETE'
      || request.options.?propagationPolicy.orValue('') == 'Orphan'
      || has(oldObject.metadata.deletionTimestamp) && !('orphan' in oldObject.metadata.?finalizers.orValue([]))
    reason: Forbidden
    message: >-
      deleting this MachineSet would delete a master. To replace the master, delete its Machine;
      to stop using quorate, delete the ControlPlane
  - expression: >-
      request.operation != 'UPDATE'
      || object.?spec.?replicas.orValue(0) == 1
      || object.?spec.?replicas.orValue(0) == oldObject.?spec.?replicas.orValue(0)
    reason: Forbidden
    message: a master's MachineSet always has one replica. To replace the master, delete its Machine
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: quorate-machine-sets
spec:
  policyName: quorate-machine-sets
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: openshift-machine-api
