apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  name: quorate-gcp
  namespace: openshift-machine-api
spec:
  serviceAccountNames: [quorate]
  secretRef: {name: quorate-cloud-credentials, namespace: openshift-machine-api}
  cloudTokenPath: /var/run/secrets/openshift/serviceaccount/token
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: GCPProviderSpec
    permissions:
    - compute.instanceGroups.list
    - compute.instanceGroups.update
    - compute.instances.use
    - compute.regionBackendServices.get
    - compute.regionOperations.get
    - compute.targetPools.addInstance
    - compute.targetPools.get
    - compute.targetPools.removeInstance
    - compute.zoneOperations.get
