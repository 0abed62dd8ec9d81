# Written by `make generate`. Do not edit.
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  annotations:
    alm-examples: "[{\"apiVersion\":\"machine.openshift.io/v1beta1\",\"kind\":\"ControlPlane\",\"metadata\":{\"name\":\"cluster\",\"namespace\":\"openshift-machine-api\"},\"spec\":{}}]"
    capabilities: Seamless Upgrades
    containerImage: quorate:0.3.0
    description: Replaces, repairs and resizes OpenShift masters without losing etcd quorum.
    operatorframework.io/suggested-namespace: openshift-machine-api
    operators.operatorframework.io/internal-objects: "[\"controlplaneremediations.machine.openshift.io\",\"controlplaneremediationtemplates.machine.openshift.io\"]"
  name: quorate.v0.3.0
spec:
  customresourcedefinitions:
    owned:
    - description: >-
        ControlPlane opts a cluster's master Machines in to quorate, which then
        recreates them when they are deleted, repairs them when they die and resizes them on
        request, without losing etcd quorum. Its name must be cluster. Deleting it opts out
        and leaves every master running.
      displayName: Control plane
      kind: ControlPlane
      name: controlplanes.machine.openshift.io
      specDescriptors:
      - description: >-
          Chooses the masters' size from the number of workers and their own load. It
          needs the RollingUpdate strategy, and excludes template.instanceType.
        displayName: Autoscaling
        path: autoscaling
        x-descriptors: []
      - description: >-
          Masters whose mean use of CPU or memory stays above this percentage of what
          their Nodes can allocate go up one size. The figures are those of metrics.k8s.io.
          When unset, the load never makes the masters larger.
        displayName: "Autoscaling: max load percent"
        path: autoscaling.maxLoadPercent
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: >-
          How long the workers must stay in a smaller tier. When unset, the masters never
          get smaller.
        displayName: "Autoscaling: scale down after"
        path: autoscaling.scaleDownAfter
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: >-
          How long the number of workers must stay in a larger tier, or the load over
          maxLoadPercent, before the masters follow. The default is 15m.
        displayName: "Autoscaling: scale up after"
        path: autoscaling.scaleUpAfter
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: >-
          The tiers, smallest first. The first one whose maxWorkers is not exceeded
          applies, or else the last.
        displayName: "Autoscaling: sizes"
        path: autoscaling.sizes
        x-descriptors: []
      - description: >-
          Which Nodes count as workers. By default every Node that is not a master does,
          Ready or not.
        displayName: "Autoscaling: workers"
        path: autoscaling.workers
        x-descriptors: []
      - description: When true, a Node counts only while it is Ready.
        displayName: "Autoscaling: workers: ready only"
        path: autoscaling.workers.readyOnly
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Only Nodes with these labels count. A master never does.
        displayName: "Autoscaling: workers: selector"
        path: autoscaling.workers.selector
        x-descriptors: []
      - description: >-
          matchExpressions is a list of label selector requirements. The requirements are
          ANDed.
        displayName: "Autoscaling: workers: selector: match expressions"
        path: autoscaling.workers.selector.matchExpressions
        x-descriptors: []
      - description: >-
          matchLabels is a map of {key,value} pairs. A single {key,value} in the
          matchLabels map is equivalent to an element of matchExpressions, whose key field is
          "key", the operator is "In", and the values array contains only "value". The
          requirements are ANDed.
        displayName: "Autoscaling: workers: selector: match labels"
        path: autoscaling.workers.selector.matchLabels
        x-descriptors: []
      - description: >-
          When true, no master is ever deleted for being unhealthy, and the
          MachineHealthCheck is removed.
        displayName: Disable node auto repair
        path: disableNodeAutoRepair
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: Whether quorate talks to etcd itself.
        displayName: Etcd
        path: etcd
        x-descriptors: []
      - description: >-
          When true, quorate reads etcd's members, removes one that the etcd operator is
          stuck on, and moves the leadership off a master that is about to go. It needs the
          etcd-access component, whose certificate can read every Secret in the cluster.
        displayName: "Etcd: manage members"
        path: etcd.manageMembers
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: >-
          The zones or other domains to spread the masters over evenly. Their order plays
          no part. With none, each slot stays where its own providerSpec puts it.
        displayName: Failure domains
        path: failureDomains
        x-descriptors: []
      - description: The load balancers in front of the API servers.
        displayName: Load balancers
        path: loadBalancers
        x-descriptors: []
      - description: >-
          The Secret with the cloud's credentials, in this namespace. The default is the
          one that the Machines name.
        displayName: "Load balancers: credentials secret"
        path: loadBalancers.credentialsSecret
        x-descriptors: []
      - description: The Secret's name.
        displayName: "Load balancers: credentials secret: name"
        path: loadBalancers.credentialsSecret.name
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: >-
          The longest that the balancers may delay a released master, once its Node is
          drained. The default is 7m.
        displayName: "Load balancers: drain timeout"
        path: loadBalancers.drainTimeout
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: HAProxy back ends of your own, for platforms whose Machines name no balancer.
        displayName: "Load balancers: haproxy"
        path: loadBalancers.haproxy
        x-descriptors: []
      - description: >-
          Managed, the default, keeps the balancers' targets in step with the masters.
          Unmanaged makes no call to any balancer.
        displayName: "Load balancers: management"
        path: loadBalancers.management
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:Managed
        - urn:alm:descriptor:com.tectonic.ui:select:Unmanaged
      - description: >-
          When true, quorate starts nothing and repairs nothing. A replacement under way
          finishes, and the deletion gate and status go on.
        displayName: Paused
        path: paused
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: When a master counts as dead.
        displayName: Repair
        path: repair
        x-descriptors: []
      - description: >-
          Set to true when something that quorate cannot see gives each new master a
          bare-metal host, or an address from the installer's vSphere pool. With no
          spareAddresses, quorate then binds no IPAddressClaim itself.
        displayName: "Repair: assume spare capacity"
        path: repair.assumeSpareCapacity
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: >-
          Other sizes to try, in this order, for a slot that has no master and cannot get
          one of the usual size.
        displayName: "Repair: fallback sizes"
        path: repair.fallbackSizes
        x-descriptors: []
      - description: >-
          What to try, such as a reboot, before a dead master is replaced. On bare metal
          the default is a reboot by Metal3.
        displayName: "Repair: first try"
        path: repair.firstTry
        x-descriptors: []
      - description: The remediator's template, in the ControlPlane's namespace.
        displayName: "Repair: first try: remediation template"
        path: repair.firstTry.remediationTemplate
        x-descriptors: []
      - description: >-
          Its group and version. It may be left out for Metal3RemediationTemplate,
          SelfNodeRemediationTemplate and FenceAgentsRemediationTemplate.
        displayName: "Repair: first try: remediation template: api version"
        path: repair.firstTry.remediationTemplate.apiVersion
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Its kind, which ends in Template.
        displayName: "Repair: first try: remediation template: kind"
        path: repair.firstTry.remediationTemplate.kind
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Its name.
        displayName: "Repair: first try: remediation template: name"
        path: repair.firstTry.remediationTemplate.name
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: How long the master has to return before it is replaced. The default is 15m.
        displayName: "Repair: first try: timeout"
        path: repair.firstTry.timeout
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: >-
          How long a master's etcd may be down, or no member, on a Ready Node before the
          master is replaced. A restart for a revision, an upgrade, a shared outage and a
          restore do not count. Unset means never.
        displayName: "Repair: member unhealthy after"
        path: repair.memberUnhealthyAfter
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: >-
          How long a new Machine has to become a healthy etcd voter, from when it has a
          host or an address. The default is 2h on bare metal, 1h on vSphere and 30m
          elsewhere.
        displayName: "Repair: startup timeout"
        path: repair.startupTimeout
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: >-
          How long another party, such as one of OpenShift's operators, may make no
          progress before status calls it stuck. The default is 15m.
        displayName: "Repair: stuck after"
        path: repair.stuckAfter
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: >-
          How long a master's Node may be unready or missing before the master is
          repaired. Only time that quorate watched counts. The default is 20m on bare metal, and
          5m elsewhere.
        displayName: "Repair: unhealthy after"
        path: repair.unhealthyAfter
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: >-
          How long an upgrade or a cordon excuses one master for being down. The default
          is 1h.
        displayName: "Repair: upgrade timeout"
        path: repair.upgradeTimeout
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: >-
          On bare metal, lets repair delete a dead master's Machine, which wipes every
          disk of its host. Without it, a person is asked.
        displayName: "Repair: wipe hosts"
        path: repair.wipeHosts
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: "The number of masters: 3 or 5. They are added or retired one at a time. Unset keeps the number that there is, even 4."
        displayName: Replicas
        path: replicas
        x-descriptors: []
      - description: How and when outdated masters are replaced.
        displayName: Rollout
        path: rollout
        x-descriptors: []
      - description: From this time on, Machines that are older than it are outdated.
        displayName: "Rollout: after"
        path: rollout.after
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: >-
          A master that is older than this, such as 2160h, is outdated. Masters of about
          the same age become outdated earlier, one by one, so that their ages end up
          evenly spread.
        displayName: "Rollout: max age"
        path: rollout.maxAge
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: >-
          How many new Machines may fail in one slot before the change is rolled back.
          The default is 3.
        displayName: "Rollout: max attempts"
        path: rollout.maxAttempts
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: >-
          How many successors a rollout makes at once, from 1 to 3. The default is 1.
          More is faster, and needs that much spare quota, or as many hosts or addresses.
        displayName: "Rollout: max surge"
        path: rollout.maxSurge
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:number
      - description: >-
          When true, no rollout, request or scaling starts. Repair stays armed, and a
          replacement under way finishes.
        displayName: "Rollout: paused"
        path: rollout.paused
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:booleanSwitch
      - description: >-
          Holds each planned replacement, and scaling, until a backup is recent. It never
          holds a repair.
        displayName: "Rollout: require backup"
        path: rollout.requireBackup
        x-descriptors: []
      - description: The CronJob that backs etcd up. quorate only reads it.
        displayName: "Rollout: require backup: cron job"
        path: rollout.requireBackup.cronJob
        x-descriptors: []
      - description: Its name.
        displayName: "Rollout: require backup: cron job: name"
        path: rollout.requireBackup.cronJob.name
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: Its namespace.
        displayName: "Rollout: require backup: cron job: namespace"
        path: rollout.requireBackup.cronJob.namespace
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: How long ago it may have last succeeded. The default is 24h.
        displayName: "Rollout: require backup: max age"
        path: rollout.requireBackup.maxAge
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: >-
          How long etcd and the other static pods must stay at their latest revisions
          before an old master is deleted, and before a replacement ends. It may be 0s. The
          default is 2m where the KubeAPIServer object exists, and otherwise 0s.
        displayName: "Rollout: settle time"
        path: rollout.settleTime
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: >-
          OnDelete, the default, replaces a master only when someone deletes its Machine.
          RollingUpdate replaces outdated masters, and creates before it deletes.
        displayName: "Rollout: strategy"
        path: rollout.strategy
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:select:OnDelete
        - urn:alm:descriptor:com.tectonic.ui:select:RollingUpdate
      - description: When a rolling update may start on a slot. With none, it may at any time.
        displayName: "Rollout: windows"
        path: rollout.windows
        x-descriptors: []
      - description: "On vSphere with fixed addresses: the addresses that new masters may be given. One for each address that a master has is enough to replace them all."
        displayName: Spare addresses
        path: spareAddresses
        x-descriptors: []
      - description: >-
          Changes that are laid over each slot's own providerSpec. Removing them brings
          the slot's own back.
        displayName: Template
        path: template
        x-descriptors: []
      - description: "The masters' size: instanceType on AWS, vmSize on Azure, machineType on GCP, flavor on OpenStack and profile on IBM Cloud. A size known to have under 4 vCPUs or 16 GiB is refused."
        displayName: "Template: instance type"
        path: template.instanceType
        x-descriptors:
        - urn:alm:descriptor:com.tectonic.ui:text
      - description: >-
          A JSON patch (RFC 6902) for any field of the providerSpec, on any platform. It
          is applied to each slot's own providerSpec, before instanceType.
        displayName: "Template: provider spec patch"
        path: template.providerSpecPatch
        x-descriptors: []
      statusDescriptors:
      - description: Pending, UnderWay, Done, RolledBack or Refused.
        displayName: "Change: state"
        path: change.state
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Why, and what to do, for people.
        displayName: "Change: message"
        path: change.message
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Adopting, Available, Updating, Repairing, Paused, Degraded or OptingOut.
        displayName: Phase
        path: phase
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.phase
      - description: >-
          Adopted, Available, UpToDate, Progressing, Degraded, RepairAllowed,
          LoadBalancersSynced and Ready. Spread is there while there are failure domains, and
          Reconciling or Stalled while Ready is False.
        displayName: Conditions
        path: conditions
        x-descriptors:
        - urn:alm:descriptor:io.kubernetes.conditions
      - description: The number of master Machines, including those that are coming and going.
        displayName: Replicas
        path: replicas
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The number of healthy etcd voters.
        displayName: Ready replicas
        path: readyReplicas
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The number of masters that are up to date and not being deleted.
        displayName: Updated replicas
        path: updatedReplicas
        x-descriptors:
        - urn:alm:descriptor:text
      - description: >-
          The number of voters that etcd lists, healthy or not. It is 0 while the list
          cannot be trusted.
        displayName: Voters
        path: voters
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The Machine that is replaced.
        displayName: "Replacement: machine"
        path: replacement.machine
        x-descriptors:
        - urn:alm:descriptor:text
      - description: Starting, Provisioning, Joining, BackingOff, Removing, Undoing or Settling.
        displayName: "Replacement: step"
        path: replacement.step
        x-descriptors:
        - urn:alm:descriptor:text
      - description: The provider's last error, or why the last attempt was given up.
        displayName: "Replacement: last error"
        path: replacement.lastError
        x-descriptors:
        - urn:alm:descriptor:text
      - description: What happened, with the provider's last error.
        displayName: "Rollback: message"
        path: rollback.message
        x-descriptors:
        - urn:alm:descriptor:text
      version: v1beta1
    - description: >-
        The health check's request to repair the master Machine of this name. quorate
        decides whether to.
      displayName: ControlPlaneRemediation
      kind: ControlPlaneRemediation
      name: controlplaneremediations.machine.openshift.io
      version: v1beta1
    - description: >-
        Has the masters' health check make a request, in place of deleting a Machine.
        quorate keeps it.
      displayName: ControlPlaneRemediationTemplate
      kind: ControlPlaneRemediationTemplate
      name: controlplaneremediationtemplates.machine.openshift.io
      version: v1beta1
  description: "Replaces, repairs and resizes OpenShift masters without losing etcd quorum. Install it in openshift-machine-api, and create a ControlPlane named cluster to opt in. Delete the ControlPlane before uninstalling. The bundle does not have the NetworkPolicy, the admission policy or the role for remediators: apply those from quorate's manifests. Red Hat does not support MachineSets for masters."
  displayName: quorate
  install:
    spec:
      clusterPermissions:
      - rules:
        - apiGroups:
          - ""
          resources:
          - nodes
          verbs:
          - list
          - watch
          - patch
        - apiGroups:
          - metrics.k8s.io
          resources:
          - nodes
          verbs:
          - list
        - apiGroups:
          - operator.openshift.io
          resourceNames:
          - cluster
          resources:
          - etcds
          - kubeapiservers
          - kubecontrollermanagers
          - kubeschedulers
          - machineconfigurations
          verbs:
          - list
          - watch
        - apiGroups:
          - config.openshift.io
          resourceNames:
          - cluster
          resources:
          - infrastructures
          verbs:
          - list
          - watch
        - apiGroups:
          - config.openshift.io
          resourceNames:
          - version
          resources:
          - clusterversions
          verbs:
          - list
          - watch
        - apiGroups:
          - machineconfiguration.openshift.io
          resourceNames:
          - master
          resources:
          - machineconfigpools
          verbs:
          - list
          - watch
        - apiGroups:
          - batch
          resources:
          - cronjobs
          verbs:
          - list
          - watch
        - apiGroups:
          - remediation.medik8s.io
          resources:
          - nodehealthchecks
          verbs:
          - list
          - watch
        - apiGroups:
          - config.openshift.io
          resourceNames:
          - cluster
          resources:
          - proxies
          verbs:
          - list
        - apiGroups:
          - ""
          resources:
          - pods
          verbs:
          - list
          - watch
        - apiGroups:
          - ""
          resourceNames:
          - etcd-endpoints
          resources:
          - configmaps
          verbs:
          - list
          - watch
        - apiGroups:
          - policy
          resourceNames:
          - etcd-guard-pdb
          resources:
          - poddisruptionbudgets
          verbs:
          - list
          - watch
        - apiGroups:
          - ""
          resourceNames:
          - kube-cloud-config
          - trusted-ca-bundle
          resources:
          - configmaps
          verbs:
          - list
        serviceAccountName: quorate
      deployments:
      - name: quorate
        spec:
          replicas: 2
          selector:
            matchLabels:
              app.kubernetes.io/name: quorate
          strategy:
            rollingUpdate:
              maxSurge: 1
              maxUnavailable: 0
            type: RollingUpdate
          template:
            metadata:
              annotations:
                openshift.io/required-scc: restricted-v2
              labels:
                app.kubernetes.io/name: quorate
            spec:
              affinity:
                podAntiAffinity:
                  preferredDuringSchedulingIgnoredDuringExecution:
                  - podAffinityTerm:
                      labelSelector:
                        matchLabels:
                          app.kubernetes.io/name: quorate
                      topologyKey: kubernetes.io/hostname
                    weight: 100
              containers:
              - args:
                - run
                - --metrics-bind-address=:8080
                - --health-probe-bind-address=:8081
                - --log-format=json
                env:
                - name: POD_NAME
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.name
                - name: NODE_NAME
                  valueFrom:
                    fieldRef:
                      fieldPath: spec.nodeName
                image: quorate:0.3.0
                livenessProbe:
                  httpGet:
                    path: /healthz
                    port: probes
                  periodSeconds: 20
                  timeoutSeconds: 5
                name: quorate
                ports:
                - containerPort: 8080
                  name: metrics
                - containerPort: 8081
                  name: probes
                readinessProbe:
                  httpGet:
                    path: /readyz
                    port: probes
                  timeoutSeconds: 5
                resources:
                  requests:
                    cpu: 10m
                    memory: 50Mi
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities:
                    drop:
                    - ALL
                  readOnlyRootFilesystem: true
                terminationMessagePolicy: FallbackToLogsOnError
                volumeMounts:
                - mountPath: /var/run/secrets/openshift/serviceaccount
                  name: cloud-token
                  readOnly: true
              nodeSelector:
                node-role.kubernetes.io/master: ""
              priorityClassName: system-cluster-critical
              securityContext:
                runAsNonRoot: true
                seccompProfile:
                  type: RuntimeDefault
              serviceAccountName: quorate
              tolerations:
              - effect: NoSchedule
                key: node-role.kubernetes.io/master
                operator: Exists
              - effect: NoSchedule
                key: node-role.kubernetes.io/control-plane
                operator: Exists
              - effect: NoExecute
                key: node.kubernetes.io/not-ready
                operator: Exists
                tolerationSeconds: 120
              - effect: NoExecute
                key: node.kubernetes.io/unreachable
                operator: Exists
                tolerationSeconds: 120
              volumes:
              - name: cloud-token
                projected:
                  sources:
                  - serviceAccountToken:
                      audience: openshift
                      path: token
      permissions:
      - rules:
        - apiGroups:
          - machine.openshift.io
          resourceNames:
          - cluster
          resources:
          - controlplanes
          verbs:
          - list
          - watch
          - patch
        - apiGroups:
          - machine.openshift.io
          resourceNames:
          - cluster
          resources:
          - controlplanes/status
          verbs:
          - patch
        - apiGroups:
          - machine.openshift.io
          resources:
          - machines
          verbs:
          - list
          - watch
          - create
          - patch
          - delete
        - apiGroups:
          - machine.openshift.io
          resources:
          - machinesets
          verbs:
          - list
          - watch
          - create
          - patch
          - delete
        - apiGroups:
          - machine.openshift.io
          resources:
          - machinehealthchecks
          verbs:
          - list
          - watch
          - create
        - apiGroups:
          - machine.openshift.io
          resourceNames:
          - control-plane
          resources:
          - machinehealthchecks
          verbs:
          - patch
          - delete
        - apiGroups:
          - machine.openshift.io
          resources:
          - controlplaneremediations
          verbs:
          - list
          - watch
        - apiGroups:
          - machine.openshift.io
          resources:
          - controlplaneremediationtemplates
          verbs:
          - create
        - apiGroups:
          - machine.openshift.io
          resourceNames:
          - control-plane
          resources:
          - controlplaneremediationtemplates
          verbs:
          - list
          - watch
        - apiGroups:
          - machine.openshift.io
          resourceNames:
          - cluster
          resources:
          - controlplanemachinesets
          verbs:
          - list
          - watch
          - delete
        - apiGroups:
          - metal3.io
          resources:
          - baremetalhosts
          verbs:
          - list
          - watch
        - apiGroups:
          - infrastructure.cluster.x-k8s.io
          resources:
          - metal3remediations
          verbs:
          - list
          - watch
          - create
          - delete
        - apiGroups:
          - ipam.cluster.x-k8s.io
          resources:
          - ipaddressclaims
          verbs:
          - list
          - watch
        - apiGroups:
          - ipam.cluster.x-k8s.io
          resources:
          - ipaddressclaims/status
          verbs:
          - patch
        - apiGroups:
          - ipam.cluster.x-k8s.io
          resources:
          - ipaddresses
          verbs:
          - list
          - watch
          - create
          - delete
        - apiGroups:
          - ""
          resources:
          - events
          verbs:
          - list
          - create
          - patch
        - apiGroups:
          - coordination.k8s.io
          resources:
          - leases
          verbs:
          - create
        - apiGroups:
          - coordination.k8s.io
          resourceNames:
          - quorate
          resources:
          - leases
          verbs:
          - list
          - watch
          - patch
        - apiGroups:
          - ""
          resourceNames:
          - aws-cloud-credentials
          - azure-cloud-credentials
          - gcp-cloud-credentials
          - quorate-cloud-credentials
          resources:
          - secrets
          verbs:
          - list
        serviceAccountName: quorate
    strategy: deployment
  installModes:
  - supported: true
    type: OwnNamespace
  - supported: false
    type: SingleNamespace
  - supported: false
    type: MultiNamespace
  - supported: true
    type: AllNamespaces
  keywords:
  - control plane
  - etcd
  - machine
  maturity: alpha
  minKubeVersion: "1.25.0"
  provider:
    name: quorate
  relatedImages:
  - image: quorate:0.3.0
    name: quorate
  replaces: quorate.v0.2.0
  version: "0.3.0"
