apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  name: quorate-aws
  namespace: openshift-machine-api
spec:
  serviceAccountNames: [quorate]
  secretRef: {name: quorate-cloud-credentials, namespace: openshift-machine-api}
  cloudTokenPath: /var/run/secrets/openshift/serviceaccount/token
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: AWSProviderSpec
    statementEntries:
    - effect: Allow
      resource: "*"
      action:
      - elasticloadbalancing:DeregisterInstancesFromLoadBalancer
      - elasticloadbalancing:DeregisterTargets
      - elasticloadbalancing:DescribeInstanceHealth
      - elasticloadbalancing:DescribeLoadBalancers
      - elasticloadbalancing:DescribeTargetGroups
      - elasticloadbalancing:DescribeTargetHealth
      - elasticloadbalancing:RegisterInstancesWithLoadBalancer
      - elasticloadbalancing:RegisterTargets
