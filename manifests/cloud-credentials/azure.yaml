apiVersion: cloudcredential.openshift.io/v1
kind: CredentialsRequest
metadata:
  name: quorate-azure
  namespace: openshift-machine-api
spec:
  serviceAccountNames: [quorate]
  secretRef: {name: quorate-cloud-credentials, namespace: openshift-machine-api}
  cloudTokenPath: /var/run/secrets/openshift/serviceaccount/token
  providerSpec:
    apiVersion: cloudcredential.openshift.io/v1
    kind: AzureProviderSpec
    permissions:
    - Microsoft.Network/applicationSecurityGroups/joinIpConfiguration/action
    - Microsoft.Network/loadBalancers/backendAddressPools/join/action
    - Microsoft.Network/loadBalancers/backendAddressPools/write
    - Microsoft.Network/loadBalancers/inboundNatRules/join/action
    - Microsoft.Network/loadBalancers/read
    - Microsoft.Network/networkInterfaces/read
    - Microsoft.Network/networkInterfaces/write
    - Microsoft.Network/networkSecurityGroups/join/action
    - Microsoft.Network/publicIPAddresses/join/action
    - Microsoft.Network/virtualNetworks/subnets/join/action
