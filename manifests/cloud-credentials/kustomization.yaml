# Asks for cloud credentials of quorate's own. To use them, set the ControlPlane's
# spec.loadBalancers.credentialsSecret.name to quorate-cloud-credentials.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
# The Cloud Credential Operator acts only on the request for the cluster's own platform. They stay out of its
# own namespace, where one that fails would make it Degraded.
resources:
- aws.yaml
- azure.yaml
- gcp.yaml
