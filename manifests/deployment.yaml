apiVersion: apps/v1
kind: Deployment
metadata:
  name: quorate
  namespace: openshift-machine-api
spec:
  replicas: 2
  # A release that cannot start leaves both old pods Ready, so that the budget still allows a drain.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: quorate
  template:
    metadata:
      labels:
        app.kubernetes.io/name: quorate
      annotations:
        openshift.io/required-scc: restricted-v2
    spec:
      serviceAccountName: quorate
      priorityClassName: system-cluster-critical
      nodeSelector:
        node-role.kubernetes.io/master: ""
      tolerations:
      - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
      - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 120}
      - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 120}
      # Preferred, because a pod with nowhere to go would use up the budget and block a master's drain.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            podAffinityTerm:
              topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app.kubernetes.io/name: quorate
      # No runAsUser: OpenShift assigns one from the namespace's range, and the image's own is not root.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: quorate
        image: quorate:0.3.0
        args:
        - run
        - --metrics-bind-address=:8080
        - --health-probe-bind-address=:8081
        - --log-format=json
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        - name: NODE_NAME
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: probes, containerPort: 8081}
        livenessProbe:
          httpGet: {path: /healthz, port: probes}
          periodSeconds: 20
          timeoutSeconds: 5
        readinessProbe:
          httpGet: {path: /readyz, port: probes}
          timeoutSeconds: 5
        resources:
          requests: {cpu: 10m, memory: 50Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - {name: cloud-token, mountPath: /var/run/secrets/openshift/serviceaccount, readOnly: true}
      volumes:
      # What a cloud with short-lived credentials takes in exchange for them.
      - name: cloud-token
        projected:
          sources:
          - serviceAccountToken: {audience: openshift, path: token}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: quorate
  namespace: openshift-machine-api
spec:
  maxUnavailable: 1
  # A quorate that is broken must not hold up a master's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: quorate
