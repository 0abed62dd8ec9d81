# Written by `make generate`. Do not edit.
object:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: controlplanes.machine.openshift.io
  spec:
    group: machine.openshift.io
    names:
      kind: ControlPlane
      plural: controlplanes
      shortNames:
      - cp
      singular: controlplane
    scope: Namespaced
    versions:
    - additionalPrinterColumns:
      - jsonPath: .status.phase
        name: Phase
        type: string
      - jsonPath: .status.replicas
        name: Masters
        type: integer
      - description: Healthy etcd voters
        jsonPath: .status.readyReplicas
        name: Ready
        type: integer
      - jsonPath: .status.updatedReplicas
        name: Updated
        type: integer
      - jsonPath: .status.conditions[?(@.type=="RepairAllowed")].status
        name: Repair
        type: string
      - jsonPath: .status.conditions[?(@.type=="Progressing")].reason
        name: Progress
        type: string
      - jsonPath: .status.change.state
        name: Change
        priority: 1
        type: string
      - jsonPath: .status.size
        name: Size
        type: string
      - jsonPath: .metadata.creationTimestamp
        name: Age
        type: date
      name: v1beta1
      schema:
        openAPIV3Schema:
          description: >-
            ControlPlane opts a cluster's master Machines in to quorate, which then
            recreates them when they are deleted, repairs them when they die and resizes them on
            request, without losing etcd quorum. Its name must be cluster. Deleting it opts out
            and leaves every master running.
          properties:
            spec:
              default: {}
              description: "What the admin wants of the masters. Every field is optional: an empty spec is a complete opt-in."
              properties:
                autoscaling:
                  description: >-
                    Chooses the masters' size from the number of workers and their own load. It
                    needs the RollingUpdate strategy, and excludes template.instanceType.
                  properties:
                    maxLoadPercent:
                      description: >-
                        Masters whose mean use of CPU or memory stays above this percentage of what
                        their Nodes can allocate go up one size. The figures are those of metrics.k8s.io.
                        When unset, the load never makes the masters larger.
                      format: int32
                      maximum: 99
                      minimum: 1
                      type: integer
                    scaleDownAfter:
                      description: >-
                        How long the workers must stay in a smaller tier. When unset, the masters never
                        get smaller.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero, in h, m or s, such as 300s, 30m or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?[hms])+$') && self.matches('[1-9]')
                    scaleUpAfter:
                      description: >-
                        How long the number of workers must stay in a larger tier, or the load over
                        maxLoadPercent, before the masters follow. The default is 15m.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero, in h, m or s, such as 300s, 30m or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?[hms])+$') && self.matches('[1-9]')
                    sizes:
                      description: >-
                        The tiers, smallest first. The first one whose maxWorkers is not exceeded
                        applies, or else the last.
                      items:
                        description: The masters' size for clusters up to a number of workers.
                        properties:
                          instanceType:
                            description: The size, as in template.instanceType.
                            maxLength: 255
                            minLength: 1
                            type: string
                          maxWorkers:
                            description: The most workers that this size serves.
                            format: int32
                            minimum: 0
                            type: integer
                          name:
                            description: What status calls the size. It is needed with a providerSpecPatch.
                            maxLength: 63
                            minLength: 1
                            type: string
                          providerSpecPatch:
                            description: >-
                              A JSON patch that gives a providerSpec this size, such as vSphere's numCPUs and
                              memoryMiB. It is applied after the template's patch, and before instanceType.
                            items:
                              description: One operation of a JSON patch.
                              properties:
                                from:
                                  description: Where move and copy take their value from.
                                  maxLength: 1024
                                  type: string
                                op:
                                  description: What to do.
                                  enum:
                                  - add
                                  - remove
                                  - replace
                                  - move
                                  - copy
                                  - test
                                  type: string
                                path:
                                  description: >-
                                    A JSON pointer into the providerSpec's value, such as
                                    /blockDevices/0/ebs/volumeSize.
                                  maxLength: 1024
                                  type: string
                                value:
                                  description: The value for add, replace and test.
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - op
                              - path
                              type: object
                            maxItems: 64
                            minItems: 1
                            type: array
                        type: object
                        x-kubernetes-validations:
                        - message: a size needs an instanceType or a providerSpecPatch
                          rule: has(self.instanceType) || has(self.providerSpecPatch)
                        - message: a size with a providerSpecPatch needs a name
                          rule: "!has(self.providerSpecPatch) || has(self.name)"
                      maxItems: 16
                      minItems: 1
                      type: array
                      x-kubernetes-validations:
                      - message: every size but the last needs maxWorkers
                        rule: "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15].all(i, i >= size(self) || has(self[i - 1].maxWorkers))"
                      - message: list the sizes with maxWorkers rising
                        rule: "[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15].all(i, i >= size(self) || !has(self[i].maxWorkers) || has(self[i - 1].maxWorkers) && self[i - 1].maxWorkers <= self[i].maxWorkers)"
                      - message: list each instanceType once, or give the sizes names
                        rule: >-
                          self.all(tier, has(tier.name) || !has(tier.instanceType) ||
                          self.exists_one(other, !has(other.name) && has(other.instanceType) && other.instanceType ==
                          tier.instanceType))
                      - message: list each name once
                        rule: >-
                          self.all(tier, !has(tier.name) || self.exists_one(other, has(other.name) &&
                          other.name == tier.name))
                    workers:
                      description: >-
                        Which Nodes count as workers. By default every Node that is not a master does,
                        Ready or not.
                      properties:
                        readyOnly:
                          description: When true, a Node counts only while it is Ready.
                          type: boolean
                        selector:
                          description: Only Nodes with these labels count. A master never does.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: >-
                                      values is an array of string values. If the operator is In or NotIn, the values
                                      array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                      array must be empty. This array is replaced during a strategic merge patch.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: >-
                                matchLabels is a map of {key,value} pairs. A single {key,value} in the
                                matchLabels map is equivalent to an element of matchExpressions, whose key field is
                                "key", the operator is "In", and the values array contains only "value". The
                                requirements are ANDed.
                              type: object
                          type: object
                      type: object
                  required:
                  - sizes
                  type: object
                disableNodeAutoRepair:
                  description: >-
                    When true, no master is ever deleted for being unhealthy, and the
                    MachineHealthCheck is removed.
                  type: boolean
                etcd:
                  description: Whether quorate talks to etcd itself.
                  properties:
                    manageMembers:
                      description: >-
                        When true, quorate reads etcd's members, removes one that the etcd operator is
                        stuck on, and moves the leadership off a master that is about to go. It needs the
                        etcd-access component, whose certificate can read every Secret in the cluster.
                      type: boolean
                  type: object
                failureDomains:
                  description: >-
                    The zones or other domains to spread the masters over evenly. Their order plays
                    no part. With none, each slot stays where its own providerSpec puts it.
                  items:
                    description: One place for masters that can fail on its own.
                    properties:
                      name:
                        description: What status calls it.
                        maxLength: 63
                        minLength: 1
                        type: string
                      providerSpecPatch:
                        description: >-
                          A JSON patch that puts a providerSpec in this domain, such as its zone and
                          subnet. A master that it would not change is already there. It is applied after the
                          template.
                        items:
                          description: One operation of a JSON patch.
                          properties:
                            from:
                              description: Where move and copy take their value from.
                              maxLength: 1024
                              type: string
                            op:
                              description: What to do.
                              enum:
                              - add
                              - remove
                              - replace
                              - move
                              - copy
                              - test
                              type: string
                            path:
                              description: >-
                                A JSON pointer into the providerSpec's value, such as
                                /blockDevices/0/ebs/volumeSize.
                              maxLength: 1024
                              type: string
                            value:
                              description: The value for add, replace and test.
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - op
                          - path
                          type: object
                        maxItems: 64
                        type: array
                    required:
                    - name
                    type: object
                  maxItems: 16
                  type: array
                  x-kubernetes-list-map-keys:
                  - name
                  x-kubernetes-list-type: map
                loadBalancers:
                  description: The load balancers in front of the API servers.
                  properties:
                    credentialsSecret:
                      description: >-
                        The Secret with the cloud's credentials, in this namespace. The default is the
                        one that the Machines name.
                      properties:
                        name:
                          description: The Secret's name.
                          maxLength: 253
                          pattern: ^[a-z0-9.-]*$
                          type: string
                      type: object
                    drainTimeout:
                      description: >-
                        The longest that the balancers may delay a released master, once its Node is
                        drained. The default is 7m.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero, in h, m or s, such as 300s, 30m or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?[hms])+$') && self.matches('[1-9]')
                    haproxy:
                      description: HAProxy back ends of your own, for platforms whose Machines name no balancer.
                      items:
                        description: One back end of one HAProxy, version 2.6 or newer.
                        properties:
                          backend:
                            description: The name of the back end that holds the masters.
                            maxLength: 128
                            pattern: ^[A-Za-z0-9_.:-]+$
                            type: string
                          runtimeAPI:
                            description: Where HAProxy's runtime API listens, at level admin.
                            properties:
                              address:
                                description: A host and a TCP port, such as lb.example.com:9999.
                                maxLength: 261
                                type: string
                                x-kubernetes-validations:
                                - message: must be a host and a port, such as lb.example.com:9999
                                  rule: self.matches('^([A-Za-z0-9_.-]+|[[][0-9A-Fa-f:.]+[]]):[0-9]{1,5}$')
                            required:
                            - address
                            type: object
                          serverPort:
                            description: The port that the masters serve TLS on. The default is 6443.
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                        required:
                        - backend
                        - runtimeAPI
                        type: object
                      maxItems: 16
                      type: array
                    management:
                      description: >-
                        Managed, the default, keeps the balancers' targets in step with the masters.
                        Unmanaged makes no call to any balancer.
                      enum:
                      - Managed
                      - Unmanaged
                      type: string
                  type: object
                paused:
                  description: >-
                    When true, quorate starts nothing and repairs nothing. A replacement under way
                    finishes, and the deletion gate and status go on.
                  type: boolean
                repair:
                  description: When a master counts as dead.
                  properties:
                    assumeSpareCapacity:
                      description: >-
                        Set to true when something that quorate cannot see gives each new master a
                        bare-metal host, or an address from the installer's vSphere pool. With no
                        spareAddresses, quorate then binds no IPAddressClaim itself.
                      type: boolean
                    fallbackSizes:
                      description: >-
                        Other sizes to try, in this order, for a slot that has no master and cannot get
                        one of the usual size.
                      items:
                        maxLength: 255
                        minLength: 1
                        type: string
                      maxItems: 8
                      type: array
                    firstTry:
                      description: >-
                        What to try, such as a reboot, before a dead master is replaced. On bare metal
                        the default is a reboot by Metal3.
                      properties:
                        remediationTemplate:
                          description: The remediator's template, in the ControlPlane's namespace.
                          properties:
                            apiVersion:
                              description: >-
                                Its group and version. It may be left out for Metal3RemediationTemplate,
                                SelfNodeRemediationTemplate and FenceAgentsRemediationTemplate.
                              maxLength: 317
                              type: string
                            kind:
                              description: Its kind, which ends in Template.
                              maxLength: 63
                              minLength: 1
                              type: string
                            name:
                              description: Its name.
                              maxLength: 253
                              minLength: 1
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        timeout:
                          description: How long the master has to return before it is replaced. The default is 15m.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration above zero, in h, m or s, such as 300s, 30m or 1h30m
                            rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?[hms])+$') && self.matches('[1-9]')
                      required:
                      - remediationTemplate
                      type: object
                    memberUnhealthyAfter:
                      description: >-
                        How long a master's etcd may be down, or no member, on a Ready Node before the
                        master is replaced. A restart for a revision, an upgrade, a shared outage and a
                        restore do not count. Unset means never.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero, in h, m or s, such as 300s, 30m or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?[hms])+$') && self.matches('[1-9]')
                    startupTimeout:
                      description: >-
                        How long a new Machine has to become a healthy etcd voter, from when it has a
                        host or an address. The default is 2h on bare metal, 1h on vSphere and 30m
                        elsewhere.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero, in h, m or s, such as 300s, 30m or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?[hms])+$') && self.matches('[1-9]')
                    stuckAfter:
                      description: >-
                        How long another party, such as one of OpenShift's operators, may make no
                        progress before status calls it stuck. The default is 15m.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero, in h, m or s, such as 300s, 30m or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?[hms])+$') && self.matches('[1-9]')
                    unhealthyAfter:
                      description: >-
                        How long a master's Node may be unready or missing before the master is
                        repaired. Only time that quorate watched counts. The default is 20m on bare metal, and
                        5m elsewhere.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero, in h, m or s, such as 300s, 30m or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?[hms])+$') && self.matches('[1-9]')
                    upgradeTimeout:
                      description: >-
                        How long an upgrade or a cordon excuses one master for being down. The default
                        is 1h.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero, in h, m or s, such as 300s, 30m or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?[hms])+$') && self.matches('[1-9]')
                    wipeHosts:
                      description: >-
                        On bare metal, lets repair delete a dead master's Machine, which wipes every
                        disk of its host. Without it, a person is asked.
                      type: boolean
                  type: object
                replicas:
                  description: "The number of masters: 3 or 5. They are added or retired one at a time. Unset keeps the number that there is, even 4."
                  enum:
                  - 3
                  - 5
                  format: int32
                  type: integer
                rollout:
                  description: How and when outdated masters are replaced.
                  properties:
                    after:
                      description: From this time on, Machines that are older than it are outdated.
                      format: date-time
                      type: string
                    maxAge:
                      description: >-
                        A master that is older than this, such as 2160h, is outdated. Masters of about
                        the same age become outdated earlier, one by one, so that their ages end up
                        evenly spread.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration above zero, in h, m or s, such as 300s, 30m or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?[hms])+$') && self.matches('[1-9]')
                    maxAttempts:
                      description: >-
                        How many new Machines may fail in one slot before the change is rolled back.
                        The default is 3.
                      format: int32
                      maximum: 100
                      minimum: 1
                      type: integer
                    maxSurge:
                      description: >-
                        How many successors a rollout makes at once, from 1 to 3. The default is 1.
                        More is faster, and needs that much spare quota, or as many hosts or addresses.
                      format: int32
                      maximum: 3
                      minimum: 1
                      type: integer
                    paused:
                      description: >-
                        When true, no rollout, request or scaling starts. Repair stays armed, and a
                        replacement under way finishes.
                      type: boolean
                    requireBackup:
                      description: >-
                        Holds each planned replacement, and scaling, until a backup is recent. It never
                        holds a repair.
                      properties:
                        cronJob:
                          description: The CronJob that backs etcd up. quorate only reads it.
                          properties:
                            name:
                              description: Its name.
                              maxLength: 52
                              pattern: ^[a-z0-9][a-z0-9.-]*$
                              type: string
                            namespace:
                              description: Its namespace.
                              maxLength: 63
                              pattern: ^[a-z0-9][a-z0-9-]*$
                              type: string
                          required:
                          - name
                          - namespace
                          type: object
                        maxAge:
                          description: How long ago it may have last succeeded. The default is 24h.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a duration above zero, in h, m or s, such as 300s, 30m or 1h30m
                            rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?[hms])+$') && self.matches('[1-9]')
                      required:
                      - cronJob
                      type: object
                    settleTime:
                      description: >-
                        How long etcd and the other static pods must stay at their latest revisions
                        before an old master is deleted, and before a replacement ends. It may be 0s. The
                        default is 2m where the KubeAPIServer object exists, and otherwise 0s.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a duration, in h, m or s, such as 300s, 30m or 1h30m
                        rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?[hms])+$')
                    strategy:
                      description: >-
                        OnDelete, the default, replaces a master only when someone deletes its Machine.
                        RollingUpdate replaces outdated masters, and creates before it deletes.
                      enum:
                      - OnDelete
                      - RollingUpdate
                      type: string
                    windows:
                      description: When a rolling update may start on a slot. With none, it may at any time.
                      items:
                        description: A recurring stretch of time.
                        properties:
                          duration:
                            description: How long it stays open, in elapsed time.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a duration above zero, in h, m or s, such as 300s, 30m or 1h30m
                              rule: self.matches('^([0-9]{1,6}([.][0-9]{1,6})?[hms])+$') && self.matches('[1-9]')
                          schedule:
                            description: When the window opens, as a cron line of five fields, such as "0 2 * * SAT".
                            maxLength: 128
                            minLength: 1
                            type: string
                          timeZone:
                            description: The IANA time zone of the schedule, such as Europe/Berlin. The default is UTC.
                            maxLength: 64
                            type: string
                        required:
                        - duration
                        - schedule
                        type: object
                      maxItems: 32
                      type: array
                  type: object
                spareAddresses:
                  description: "On vSphere with fixed addresses: the addresses that new masters may be given. One for each address that a master has is enough to replace them all."
                  items:
                    description: An address that a new master may be given.
                    properties:
                      address:
                        description: The address with its prefix length, such as 192.0.2.20/24 or 2001:db8::20/64.
                        maxLength: 64
                        type: string
                      gateway:
                        description: Its gateway, such as 192.0.2.1.
                        maxLength: 64
                        type: string
                      network:
                        description: >-
                          The networkName of the device that it is for. It may be left out where the
                          masters have only one.
                        maxLength: 2048
                        type: string
                    required:
                    - address
                    type: object
                  maxItems: 64
                  type: array
                template:
                  description: >-
                    Changes that are laid over each slot's own providerSpec. Removing them brings
                    the slot's own back.
                  properties:
                    instanceType:
                      description: "The masters' size: instanceType on AWS, vmSize on Azure, machineType on GCP, flavor on OpenStack and profile on IBM Cloud. A size known to have under 4 vCPUs or 16 GiB is refused."
                      maxLength: 255
                      minLength: 1
                      type: string
                    providerSpecPatch:
                      description: >-
                        A JSON patch (RFC 6902) for any field of the providerSpec, on any platform. It
                        is applied to each slot's own providerSpec, before instanceType.
                      items:
                        description: One operation of a JSON patch.
                        properties:
                          from:
                            description: Where move and copy take their value from.
                            maxLength: 1024
                            type: string
                          op:
                            description: What to do.
                            enum:
                            - add
                            - remove
                            - replace
                            - move
                            - copy
                            - test
                            type: string
                          path:
                            description: >-
                              A JSON pointer into the providerSpec's value, such as
                              /blockDevices/0/ebs/volumeSize.
                            maxLength: 1024
                            type: string
                          value:
                            description: The value for add, replace and test.
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - op
                        - path
                        type: object
                      maxItems: 64
                      type: array
                  type: object
              type: object
              x-kubernetes-validations:
              - message: "autoscaling needs rollout.strategy: RollingUpdate"
                rule: "!has(self.autoscaling) || has(self.rollout) && has(self.rollout.strategy) && self.rollout.strategy == 'RollingUpdate'"
              - message: autoscaling chooses the size, so remove either it or template.instanceType
                rule: "!has(self.autoscaling) || !has(self.template) || !has(self.template.instanceType)"
            status:
              default:
                observedGeneration: 0
              description: >-
                What quorate sees and does. It is also all that quorate remembers, so do not
                edit it.
              properties:
                autoscaling:
                  description: The size that autoscaling has chosen, and when it will act next.
                  properties:
                    actsAt:
                      description: >-
                        When that size is chosen, if the workers stay there. It is unset while no time
                        can be named.
                      format: date-time
                      type: string
                    cause:
                      description: "What drove the choice: Workers or Load. It is unset for the size that the masters had at the start."
                      type: string
                    changeDigest:
                      description: As in status.rollback. The sizes that were rolled back are kept while this fits.
                      type: string
                    counted:
                      description: Which Nodes count as workers, for people.
                      type: string
                    explanation:
                      description: When the size was chosen, with the figures of that moment, for people.
                      type: string
                    instanceType:
                      description: The size that is chosen, and laid over every slot.
                      type: string
                    load:
                      description: What the masters' load calls for.
                      properties:
                        actsAt:
                          description: >-
                            When the next size is chosen, if the load stays there. It is unset while no
                            time can be named.
                          format: date-time
                          type: string
                        message:
                          description: What happens next, for people.
                          type: string
                        shrinkStoppedAt:
                          description: The same for the wait for a smaller size.
                          format: date-time
                          type: string
                        since:
                          description: Since when the load has been over maxLoadPercent.
                          format: date-time
                          type: string
                        stoppedAt:
                          description: >-
                            When the wait for a larger size was last broken off. It starts again a third of
                            scaleUpAfter later at the soonest.
                          format: date-time
                          type: string
                      type: object
                    message:
                      description: What happens next, for people.
                      type: string
                    name:
                      description: The chosen size's name, if it has one.
                      type: string
                    nextInstanceType:
                      description: The size that the workers call for, while that is another one.
                      type: string
                    nextName:
                      description: The name of the size that the workers call for, if it has one.
                      type: string
                    providerSpecPatch:
                      description: The chosen size's patch, if it has one.
                      items:
                        description: One operation of a JSON patch.
                        properties:
                          from:
                            description: Where move and copy take their value from.
                            maxLength: 1024
                            type: string
                          op:
                            description: What to do.
                            enum:
                            - add
                            - remove
                            - replace
                            - move
                            - copy
                            - test
                            type: string
                          path:
                            description: >-
                              A JSON pointer into the providerSpec's value, such as
                              /blockDevices/0/ebs/volumeSize.
                            maxLength: 1024
                            type: string
                          value:
                            description: The value for add, replace and test.
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - op
                        - path
                        type: object
                      type: array
                    requestDigest:
                      description: As in status.rollback. It is only read.
                      type: string
                    rolledBack:
                      description: The sizes that were rolled back, which are not chosen again.
                      items:
                        type: string
                      type: array
                    since:
                      description: Since when the workers have been in that tier.
                      format: date-time
                      type: string
                  type: object
                change:
                  description: The verdict on the spec, for scripts and GitOps tools to wait on.
                  properties:
                    generation:
                      description: The generation of the spec that this is about. It says nothing of a later one.
                      format: int64
                      type: integer
                    message:
                      description: Why, and what to do, for people.
                      type: string
                    reason:
                      description: Why, in one word for programs.
                      type: string
                    state:
                      description: Pending, UnderWay, Done, RolledBack or Refused.
                      type: string
                  type: object
                claim:
                  description: The write to a Machine that cannot be undone and may be in flight.
                  properties:
                    machine:
                      description: The Machine's name, or for the step NodeLetGo, the Node's.
                      type: string
                    resourceVersion:
                      description: >-
                        That object's resourceVersion. Once that has changed, the write can no longer
                        succeed.
                      type: string
                    step:
                      description: The step, by the reason of its Event.
                      type: string
                    uid:
                      description: That object's UID.
                      type: string
                  required:
                  - machine
                  - resourceVersion
                  - step
                  - uid
                  type: object
                conditions:
                  description: >-
                    Adopted, Available, UpToDate, Progressing, Degraded, RepairAllowed,
                    LoadBalancersSynced and Ready. Spread is there while there are failure domains, and
                    Reconciling or Stalled while Ready is False.
                  items:
                    description: One aspect of the control plane's state.
                    properties:
                      lastTransitionTime:
                        description: When its status last changed.
                        format: date-time
                        type: string
                      message:
                        description: Why, and what to do, for people.
                        type: string
                      observedGeneration:
                        description: The generation of the spec that it was judged against.
                        format: int64
                        type: integer
                      reason:
                        description: Why, in one word for programs.
                        type: string
                      status:
                        description: True, False or Unknown.
                        type: string
                      type:
                        description: Which aspect.
                        type: string
                    required:
                    - lastTransitionTime
                    - message
                    - observedGeneration
                    - reason
                    - status
                    - type
                    type: object
                  type: array
                  x-kubernetes-list-map-keys:
                  - type
                  x-kubernetes-list-type: map
                etcd:
                  description: What etcd itself says, with spec.etcd.manageMembers.
                  properties:
                    members:
                      description: >-
                        The members as etcd itself lists them. It is empty while quorate cannot read
                        them.
                      items:
                        description: One member of etcd.
                        properties:
                          address:
                            description: The IP address at which its peers reach it.
                            type: string
                          health:
                            description: Healthy, Down or Unreachable.
                            type: string
                          id:
                            description: Its ID, as etcdctl prints it.
                            type: string
                          learner:
                            description: Whether it has no vote.
                            type: boolean
                          name:
                            description: Its name. A member that never started has none.
                            type: string
                          unhealthySince:
                            description: >-
                              Since when no reading has shown it Healthy. It is kept for a voter whose
                              Machine is deleting or gone.
                            format: date-time
                            type: string
                        type: object
                      type: array
                    removing:
                      description: >-
                        The ID of the member whose removal may be in flight. No other is removed until
                        it is gone.
                      type: string
                    split:
                      description: Whether the members disagree about who the members are.
                      type: boolean
                  type: object
                exemptBootImage:
                  description: >-
                    A digest of the boot image that spec.template named under release 0.2.0 or
                    earlier. It outdates no master.
                  type: string
                firstTries:
                  description: Each master's last first try.
                  items:
                    description: The last first try at one master.
                    properties:
                      apiVersion:
                        description: The group and version of the request.
                        type: string
                      count:
                        description: >-
                          How many requests this master has had in a row, with less than a week from one
                          to the next.
                        format: int32
                        type: integer
                      kind:
                        description: The kind of the request.
                        type: string
                      machine:
                        description: The Machine's name, which is also the request's.
                        type: string
                      startedAt:
                        description: When it began.
                        format: date-time
                        type: string
                      state:
                        description: Starting, UnderWay, Over (the master is not healthy yet) or Cured.
                        type: string
                    required:
                    - apiVersion
                    - kind
                    - machine
                    - startedAt
                    - state
                    type: object
                  type: array
                fixedAddresses:
                  description: "On vSphere: the fixed addresses of former masters, the longest unused first, and then those of the present ones."
                  items:
                    description: An address that a master has or had.
                    properties:
                      address:
                        description: The address with its prefix length.
                        type: string
                      freed_at:
                        description: When that Machine went, if it had booted and was never listed as a voter.
                        format: date-time
                        type: string
                      gateway:
                        description: Its gateway.
                        type: string
                      machine:
                        description: The Machine that last had it.
                        type: string
                      network:
                        description: The networkName of its device.
                        type: string
                      spare:
                        description: >-
                          Whether spec.spareAddresses has listed it. If so, it is given out again only
                          while it is listed there.
                        type: boolean
                    required:
                    - address
                    type: object
                  type: array
                formerMachines:
                  description: >-
                    The last masters that are gone, newest first, kept to find their load-balancer
                    targets.
                  items:
                    description: A master whose Machine is gone.
                    properties:
                      addresses:
                        description: The internal IP addresses that it had.
                        items:
                          type: string
                        type: array
                      cleared:
                        description: >-
                          Whether every balancer has been seen without it. From then on, a healthy target
                          at its address is taken to be someone else's.
                        type: boolean
                      instance:
                        description: What its cloud's load balancers called its instance.
                        type: string
                      loadBalancers:
                        description: The cloud load balancers that it belonged in.
                        items:
                          type: string
                        type: array
                      member:
                        description: The ID under which etcd last listed it as a voter.
                        type: string
                      name:
                        description: The Machine's name.
                        type: string
                    required:
                    - name
                    type: object
                  type: array
                growth:
                  description: The growth to five masters, until it has succeeded or is no longer asked for.
                  properties:
                    added:
                      description: The slots that it has added. They are retired again if it fails.
                      items:
                        format: int32
                        type: integer
                      type: array
                    rollback:
                      description: Why it failed. It is not tried again while this is set.
                      properties:
                        changeDigest:
                          description: >-
                            A digest of template, failureDomains, rollout.after, rollout.maxAge,
                            autoscaling.sizes and the retry annotation. The rollback stands while this fits.
                          type: string
                        message:
                          description: What happened, with the provider's last error.
                          type: string
                        reason:
                          description: "Why it failed: AttemptsExhausted, BornOutdated or SuccessorDied."
                          type: string
                        requestDigest:
                          description: What release 0.1.0 stored in place of changeDigest. It is only read.
                          type: string
                        slot:
                          description: The slot in which the change failed.
                          format: int32
                          type: integer
                      required:
                      - message
                      - reason
                      - slot
                      type: object
                  type: object
                history:
                  description: The last ten replacements, newest first.
                  items:
                    description: A replacement that has ended.
                    properties:
                      attempts:
                        description: How many attempts were made.
                        format: int32
                        type: integer
                      cause:
                        description: >-
                          Deleted, Unhealthy, Outdated, Requested or Lost, or for a slot that comes or
                          goes, Added or Retired.
                        type: string
                      duration:
                        description: How long it took, such as 14m5s.
                        type: string
                      lastError:
                        description: The last error on the way, if there was one.
                        type: string
                      machine:
                        description: The Machine that was to be replaced.
                        type: string
                      newMachine:
                        description: The Machine of the last attempt.
                        type: string
                      result:
                        description: Succeeded, RolledBack, Cancelled or Postponed.
                        type: string
                      slot:
                        description: The slot.
                        format: int32
                        type: integer
                      startedAt:
                        description: When it began.
                        format: date-time
                        type: string
                      timeline:
                        description: Why it began, and when each thing happened.
                        properties:
                          atRiskSince:
                            description: Since when etcd has had no voter to spare, while that lasts.
                            format: date-time
                            type: string
                          because:
                            description: What called for it, for people.
                            type: string
                          deletedAt:
                            description: When the old Machine was deleted.
                            format: date-time
                            type: string
                          diedAt:
                            description: When the old master's Node or etcd went down, if it did and that is known.
                            format: date-time
                            type: string
                          secondsAtRisk:
                            description: >-
                              For how long etcd had no voter to spare, apart from the stretch that began at
                              atRiskSince.
                            format: int64
                            type: integer
                          steps:
                            description: When each step began. Of more than 20, the first and the last ten are kept.
                            items:
                              properties:
                                at:
                                  description: When it began.
                                  format: date-time
                                  type: string
                                step:
                                  description: Starting, Provisioning, Joining, BackingOff, Removing, Undoing or Settling.
                                  type: string
                              required:
                              - at
                              - step
                              type: object
                            type: array
                        type: object
                    required:
                    - attempts
                    - cause
                    - duration
                    - result
                    - slot
                    - startedAt
                    type: object
                  type: array
                machines:
                  description: One entry for each master Machine.
                  items:
                    description: One master Machine.
                    properties:
                      addresses:
                        description: Its internal IP addresses.
                        items:
                          type: string
                        type: array
                      bootImage:
                        description: The name or ID of the image that it first booted from.
                        type: string
                      createdAt:
                        description: When its Machine was made.
                        format: date-time
                        type: string
                      failureDomain:
                        description: The entry of spec.failureDomains that it is in.
                        type: string
                      futureTimes:
                        description: >-
                          The times in its objects that lay in the future, each with the time that
                          quorate goes by instead.
                        items:
                          description: A time that was written by a clock that is ahead.
                          properties:
                            assumed:
                              description: The time that stands in for it.
                              format: date-time
                              type: string
                            written:
                              description: The time in the object.
                              format: date-time
                              type: string
                          required:
                          - assumed
                          - written
                          type: object
                        type: array
                      instance:
                        description: What its cloud's load balancers call its instance.
                        type: string
                      instanceType:
                        description: Its size, where the platform names sizes.
                        type: string
                      loadBalancers:
                        description: Its state in each load balancer that quorate manages.
                        items:
                          description: A master in one load balancer.
                          properties:
                            name:
                              description: The balancer's name.
                              type: string
                            state:
                              description: >-
                                Healthy, Registered (the balancer reports no health), Unhealthy, Disabled,
                                Draining, Absent or Unknown.
                              type: string
                          required:
                          - name
                          - state
                          type: object
                        type: array
                      member:
                        description: The ID under which etcd last listed it as a voter.
                        type: string
                      memberDownSince:
                        description: Since when repair.memberUnhealthyAfter counts against it.
                        format: date-time
                        type: string
                      name:
                        description: The Machine's name.
                        type: string
                      node:
                        description: Its Node's name.
                        type: string
                      outage:
                        description: Set while its Node is unready or missing.
                        properties:
                          planned:
                            description: What shows that a person or OpenShift took the master down.
                            enum:
                            - Cordon
                            - Maintenance
                            - null
                            type: string
                          since:
                            description: When it began, or when a cordon or a maintenance ended during it.
                            format: date-time
                            type: string
                        required:
                        - since
                        type: object
                      outdatedAt:
                        description: When rollout.after or rollout.maxAge makes it outdated, while that lies ahead.
                        format: date-time
                        type: string
                      ready:
                        description: "Whether it is a healthy voter: listed, with a Ready Node and a Ready guard, and not released."
                        type: boolean
                      recentOutages:
                        description: When each of its last unplanned outages began, up to ten in the last day.
                        items:
                          format: date-time
                          type: string
                        type: array
                      slot:
                        description: Its slot. An extra master has none.
                        format: int32
                        type: integer
                      upToDate:
                        description: Whether it was made from its slot's present template.
                        type: boolean
                      voter:
                        description: Whether etcd lists it as a voter, or did when the list was last usable.
                        type: boolean
                      waitingFor:
                        description: What it waits for, if anything.
                        properties:
                          behind:
                            description: The reason of another wait that has to end first, if there is one.
                            type: string
                          command:
                            description: The remedy's command, if it has one, as a line for a POSIX shell.
                            type: string
                          deadline:
                            description: When it is overdue. A wait that a person chose has none.
                            format: date-time
                            type: string
                          message:
                            description: A sentence for people.
                            type: string
                          overdue:
                            description: Whether the deadline has passed.
                            type: boolean
                          party:
                            description: "Who is waited for: Quorate, Clock, Cloud, MachineAPI, EtcdOperator, OpenShift or Person."
                            type: string
                          reason:
                            description: One word for programs.
                            type: string
                          remedy:
                            description: What a person can do about it.
                            type: string
                          since:
                            description: When the wait began, or last saw progress.
                            format: date-time
                            type: string
                          subject:
                            description: The object that it is about, such as Machine/master-0.
                            type: string
                        required:
                        - message
                        - reason
                        type: object
                      zone:
                        description: Its zone, where the platform has zones.
                        type: string
                    required:
                    - name
                    type: object
                  type: array
                observedGeneration:
                  description: The generation of the spec that this status describes.
                  format: int64
                  type: integer
                otherReplacements:
                  description: >-
                    Further replacements, when several masters were deleted or one died during a
                    rollout.
                  items:
                    description: A replacement under way.
                    properties:
                      attempt:
                        description: The number of the present attempt, from 1.
                        format: int32
                        type: integer
                      calmSince:
                        description: >-
                          Since when the control plane has been calm in this step. settleTime counts from
                          then.
                        format: date-time
                        type: string
                      cause:
                        description: >-
                          Deleted, Unhealthy, Outdated, Requested or Lost, or for a slot that comes or
                          goes, Added or Retired.
                        type: string
                      freeToJoinSince:
                        description: >-
                          Since when nothing has kept the new Machine from joining etcd. startupTimeout
                          counts from then.
                        format: date-time
                        type: string
                      lastError:
                        description: The provider's last error, or why the last attempt was given up.
                        type: string
                      machine:
                        description: The Machine that is replaced.
                        type: string
                      newMachine:
                        description: The Machine of the present attempt.
                        type: string
                      retryAt:
                        description: When the failed new Machine is deleted, so that the next attempt begins.
                        format: date-time
                        type: string
                      slot:
                        description: The slot whose master is replaced.
                        format: int32
                        type: integer
                      startedAt:
                        description: When the replacement began.
                        format: date-time
                        type: string
                      step:
                        description: Starting, Provisioning, Joining, BackingOff, Removing, Undoing or Settling.
                        type: string
                      templateDigest:
                        description: A digest of the template that the attempts are counted for.
                        type: string
                      timeline:
                        description: Why it began, and when each thing happened.
                        properties:
                          atRiskSince:
                            description: Since when etcd has had no voter to spare, while that lasts.
                            format: date-time
                            type: string
                          because:
                            description: What called for it, for people.
                            type: string
                          deletedAt:
                            description: When the old Machine was deleted.
                            format: date-time
                            type: string
                          diedAt:
                            description: When the old master's Node or etcd went down, if it did and that is known.
                            format: date-time
                            type: string
                          secondsAtRisk:
                            description: >-
                              For how long etcd had no voter to spare, apart from the stretch that began at
                              atRiskSince.
                            format: int64
                            type: integer
                          steps:
                            description: When each step began. Of more than 20, the first and the last ten are kept.
                            items:
                              properties:
                                at:
                                  description: When it began.
                                  format: date-time
                                  type: string
                                step:
                                  description: Starting, Provisioning, Joining, BackingOff, Removing, Undoing or Settling.
                                  type: string
                              required:
                              - at
                              - step
                              type: object
                            type: array
                        type: object
                      undoResult:
                        description: "How an undo under way will be recorded: RolledBack, Cancelled or Postponed."
                        type: string
                    required:
                    - attempt
                    - cause
                    - slot
                    - startedAt
                    - step
                    type: object
                  type: array
                overloadHeldSince:
                  description: >-
                    Since when a rollout has been held because the masters' use would overload
                    their new size.
                  format: date-time
                  type: string
                phase:
                  description: Adopting, Available, Updating, Repairing, Paused, Degraded or OptingOut.
                  type: string
                poolSeats:
                  description: >-
                    Which slots were seen in which of Azure's backend pools, kept so that a
                    successor joins the same ones.
                  items:
                    properties:
                      loadBalancer:
                        description: The balancer's name.
                        type: string
                      machine:
                        description: The slot's Machine that was last seen in the pool.
                        type: string
                      pool:
                        description: The pool's name.
                        type: string
                      slot:
                        description: The slot.
                        format: int32
                        type: integer
                    required:
                    - loadBalancer
                    - machine
                    - pool
                    - slot
                    type: object
                  type: array
                readyReplicas:
                  description: The number of healthy etcd voters.
                  format: int32
                  type: integer
                reconcileActions:
                  additionalProperties:
                    properties:
                      message:
                        description: Why, for people.
                        type: string
                      reason:
                        description: Why, in one word.
                        type: string
                      status:
                        description: >-
                          True when the state holds, False while the action works or waits, Unknown when
                          a prerequisite is not True.
                        type: string
                    required:
                    - reason
                    - status
                    type: object
                  description: >-
                    Each action of the procedure, by the state that it establishes. The names may
                    change between releases.
                  type: object
                reconcileVersion:
                  description: The version of the procedure whose form the cluster's objects are in.
                  format: int32
                  type: integer
                replacement:
                  description: The replacement that has been under way the longest.
                  properties:
                    attempt:
                      description: The number of the present attempt, from 1.
                      format: int32
                      type: integer
                    calmSince:
                      description: >-
                        Since when the control plane has been calm in this step. settleTime counts from
                        then.
                      format: date-time
                      type: string
                    cause:
                      description: >-
                        Deleted, Unhealthy, Outdated, Requested or Lost, or for a slot that comes or
                        goes, Added or Retired.
                      type: string
                    freeToJoinSince:
                      description: >-
                        Since when nothing has kept the new Machine from joining etcd. startupTimeout
                        counts from then.
                      format: date-time
                      type: string
                    lastError:
                      description: The provider's last error, or why the last attempt was given up.
                      type: string
                    machine:
                      description: The Machine that is replaced.
                      type: string
                    newMachine:
                      description: The Machine of the present attempt.
                      type: string
                    retryAt:
                      description: When the failed new Machine is deleted, so that the next attempt begins.
                      format: date-time
                      type: string
                    slot:
                      description: The slot whose master is replaced.
                      format: int32
                      type: integer
                    startedAt:
                      description: When the replacement began.
                      format: date-time
                      type: string
                    step:
                      description: Starting, Provisioning, Joining, BackingOff, Removing, Undoing or Settling.
                      type: string
                    templateDigest:
                      description: A digest of the template that the attempts are counted for.
                      type: string
                    timeline:
                      description: Why it began, and when each thing happened.
                      properties:
                        atRiskSince:
                          description: Since when etcd has had no voter to spare, while that lasts.
                          format: date-time
                          type: string
                        because:
                          description: What called for it, for people.
                          type: string
                        deletedAt:
                          description: When the old Machine was deleted.
                          format: date-time
                          type: string
                        diedAt:
                          description: When the old master's Node or etcd went down, if it did and that is known.
                          format: date-time
                          type: string
                        secondsAtRisk:
                          description: >-
                            For how long etcd had no voter to spare, apart from the stretch that began at
                            atRiskSince.
                          format: int64
                          type: integer
                        steps:
                          description: When each step began. Of more than 20, the first and the last ten are kept.
                          items:
                            properties:
                              at:
                                description: When it began.
                                format: date-time
                                type: string
                              step:
                                description: Starting, Provisioning, Joining, BackingOff, Removing, Undoing or Settling.
                                type: string
                            required:
                            - at
                            - step
                            type: object
                          type: array
                      type: object
                    undoResult:
                      description: "How an undo under way will be recorded: RolledBack, Cancelled or Postponed."
                      type: string
                  required:
                  - attempt
                  - cause
                  - slot
                  - startedAt
                  - step
                  type: object
                replicas:
                  description: The number of master Machines, including those that are coming and going.
                  format: int32
                  type: integer
                restoredSlots:
                  description: >-
                    The slots whose masters came back from a backup while spec.replicas was 3. None
                    is retired until that has changed.
                  items:
                    format: int32
                    type: integer
                  type: array
                revisions:
                  description: >-
                    How far each of OpenShift's static-pod operators has come with its revisions,
                    kept to tell when one is stuck.
                  items:
                    description: The progress of one static-pod operator.
                    properties:
                      kind:
                        description: Etcd, KubeAPIServer, KubeControllerManager or KubeScheduler.
                        type: string
                      movedAt:
                        description: "When the rollout last made other progress: the target changed, or for etcd, a member or a Node came or went."
                        format: date-time
                        type: string
                      reached:
                        description: The sum of its Nodes' revisions, which changes whenever one of them moves on.
                        format: int64
                        type: integer
                      rolling:
                        description: Whether a Node is behind its latest revision.
                        type: boolean
                      since:
                        description: When either of those last changed, if quorate has seen that.
                        format: date-time
                        type: string
                      target:
                        description: The Node that its installer was last seen on in this rollout.
                        type: string
                    required:
                    - kind
                    type: object
                  type: array
                rollback:
                  description: The change that was rolled back. It is not tried again while this is set.
                  properties:
                    changeDigest:
                      description: >-
                        A digest of template, failureDomains, rollout.after, rollout.maxAge,
                        autoscaling.sizes and the retry annotation. The rollback stands while this fits.
                      type: string
                    message:
                      description: What happened, with the provider's last error.
                      type: string
                    reason:
                      description: "Why it failed: AttemptsExhausted, BornOutdated or SuccessorDied."
                      type: string
                    requestDigest:
                      description: What release 0.1.0 stored in place of changeDigest. It is only read.
                      type: string
                    slot:
                      description: The slot in which the change failed.
                      format: int32
                      type: integer
                  required:
                  - message
                  - reason
                  - slot
                  type: object
                size:
                  description: >-
                    The masters' size, such as m6i.xlarge or 4cpu-16Gi. While they differ, it lists
                    each size once.
                  type: string
                slots:
                  description: >-
                    The numbers of the slots, which need not follow one another. A new slot is
                    listed once its master votes.
                  items:
                    format: int32
                    type: integer
                  type: array
                templates:
                  description: The last two templates, kept for `quorate undo`.
                  properties:
                    autoscaled:
                      description: >-
                        Whether autoscaling was on with both. A template does not say what size it
                        chose, so none is kept across a switch.
                      type: boolean
                    current:
                      description: The last spec.template that was valid, as JSON.
                      type: string
                    previous:
                      description: The one before that, as JSON. It is empty where none is known.
                      type: string
                  type: object
                updatedReplicas:
                  description: The number of masters that are up to date and not being deleted.
                  format: int32
                  type: integer
                voters:
                  description: >-
                    The number of voters that etcd lists, healthy or not. It is 0 while the list
                    cannot be trusted.
                  format: int32
                  type: integer
                waitingSince:
                  description: >-
                    Since when quorate has waited without a break, with no step forward and nothing
                    overdue.
                  format: date-time
                  type: string
                waits:
                  description: >-
                    Everything that quorate waits for, with what is overdue first. Degraded is True
                    while anything is.
                  items:
                    description: One thing that quorate waits for.
                    properties:
                      behind:
                        description: The reason of another wait that has to end first, if there is one.
                        type: string
                      command:
                        description: The remedy's command, if it has one, as a line for a POSIX shell.
                        type: string
                      deadline:
                        description: When it is overdue. A wait that a person chose has none.
                        format: date-time
                        type: string
                      message:
                        description: A sentence for people.
                        type: string
                      overdue:
                        description: Whether the deadline has passed.
                        type: boolean
                      party:
                        description: "Who is waited for: Quorate, Clock, Cloud, MachineAPI, EtcdOperator, OpenShift or Person."
                        type: string
                      reason:
                        description: One word for programs.
                        type: string
                      remedy:
                        description: What a person can do about it.
                        type: string
                      since:
                        description: When the wait began, or last saw progress.
                        format: date-time
                        type: string
                      subject:
                        description: The object that it is about, such as Machine/master-0.
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  type: array
                warnings:
                  description: What a person should know, and that blocks nothing.
                  items:
                    properties:
                      message:
                        description: A sentence for people.
                        type: string
                      reason:
                        description: One word for programs.
                        type: string
                    required:
                    - message
                    - reason
                    type: object
                  type: array
                watch:
                  description: >-
                    Since when quorate has watched the cluster without a break. It is kept while a
                    master is not a healthy voter.
                  properties:
                    breaks:
                      description: How many breaks in a row have moved that time. After three, no further one does.
                      format: int32
                      type: integer
                    since:
                      description: >-
                        When the controller started, or the API came back. No earlier time counts
                        against a master.
                      format: date-time
                      type: string
                  required:
                  - since
                  type: object
              type: object
          title: ControlPlane
          type: object
          x-kubernetes-validations:
          - message: a cluster has one ControlPlane, and its name must be 'cluster'
            rule: self.metadata.name == 'cluster'
      served: true
      storage: true
      subresources:
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
        status: {}
---
object:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    labels:
      app.kubernetes.io/name: quorate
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
---
object:
  apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    labels:
      app.kubernetes.io/name: quorate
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
---
object:
  apiVersion: v1
  kind: ServiceAccount
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
    namespace: openshift-machine-api
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
  rules:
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
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: quorate
  subjects:
  - kind: ServiceAccount
    name: quorate
    namespace: openshift-machine-api
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
    namespace: openshift-machine-api
  rules:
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
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
    namespace: openshift-machine-api
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: quorate
  subjects:
  - kind: ServiceAccount
    name: quorate
    namespace: openshift-machine-api
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
    namespace: openshift-etcd
  rules:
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
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
    namespace: openshift-etcd
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: quorate
  subjects:
  - kind: ServiceAccount
    name: quorate
    namespace: openshift-machine-api
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
    namespace: openshift-config-managed
  rules:
  - apiGroups:
    - ""
    resourceNames:
    - kube-cloud-config
    - trusted-ca-bundle
    resources:
    - configmaps
    verbs:
    - list
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
    namespace: openshift-config-managed
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: quorate
  subjects:
  - kind: ServiceAccount
    name: quorate
    namespace: openshift-machine-api
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    labels:
      app.kubernetes.io/name: quorate
      rbac.ext-remediation/aggregate-to-ext-remediation: "true"
    name: quorate-health-check
  rules:
  - apiGroups:
    - machine.openshift.io
    resources:
    - controlplaneremediationtemplates
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - machine.openshift.io
    resources:
    - controlplaneremediations
    verbs:
    - get
    - list
    - watch
    - create
    - delete
---
object:
  aggregationRule:
    clusterRoleSelectors:
    - matchLabels:
        rbac.ext-remediation/aggregate-to-ext-remediation: "true"
  apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate-remediation
---
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate-remediation
    namespace: openshift-machine-api
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ClusterRole
    name: quorate-remediation
  subjects:
  - kind: ServiceAccount
    name: quorate
    namespace: openshift-machine-api
---
object:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicy
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate-machine-sets
  spec:
    matchConditions:
    - expression: oldObject.metadata.name.matches('-master-[0-4]-(controlplane|cp)$')
      name: is-a-masters-set
    matchConstraints:
      resourceRules:
      - apiGroups:
        - machine.openshift.io
        apiVersions:
        - "*"
        operations:
        - UPDATE
        - DELETE
        resources:
        - machinesets
        - machinesets/scale
    validations:
    - expression: >-
        request.operation != 'DELETE' || request.options.?propagationPolicy.orValue('')
        == 'Orphan' || has(oldObject.metadata.deletionTimestamp) && !('orphan' in
        oldObject.metadata.?finalizers.orValue([]))
      message: >-
        deleting this MachineSet would delete a master. To replace the master, delete
        its Machine; to stop using quorate, delete the ControlPlane
      reason: Forbidden
    - expression: >-
        request.operation != 'UPDATE' || object.?spec.?replicas.orValue(0) == 1 ||
        object.?spec.?replicas.orValue(0) == oldObject.?spec.?replicas.orValue(0)
      message: >-
        a master's MachineSet always has one replica. To replace the master, delete its
        Machine
      reason: Forbidden
---
object:
  apiVersion: admissionregistration.k8s.io/v1
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate-machine-sets
  spec:
    matchResources:
      namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: openshift-machine-api
    policyName: quorate-machine-sets
    validationActions:
    - Deny
---
object:
  apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
    namespace: openshift-machine-api
  spec:
    egress:
    - ports:
      - protocol: TCP
    - ports:
      - port: 53
        protocol: UDP
      - port: 5353
        protocol: UDP
      to:
      - namespaceSelector:
          matchLabels:
            kubernetes.io/metadata.name: openshift-dns
    ingress:
    - from:
      - namespaceSelector:
          matchLabels:
            kubernetes.io/metadata.name: openshift-monitoring
      ports:
      - port: 8080
        protocol: TCP
    podSelector:
      matchLabels:
        app.kubernetes.io/name: quorate
    policyTypes:
    - Ingress
    - Egress
---
object:
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
    namespace: openshift-machine-api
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
---
object:
  apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
    namespace: openshift-machine-api
  spec:
    maxUnavailable: 1
    selector:
      matchLabels:
        app.kubernetes.io/name: quorate
    unhealthyPodEvictionPolicy: AlwaysAllow
---
component: before-4.13
object:
  apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
    namespace: openshift-machine-api
  spec:
    maxUnavailable: 1
    selector:
      matchLabels:
        app.kubernetes.io/name: quorate
---
component: before-4.17
object:
  kind: ValidatingAdmissionPolicy
  metadata:
    name: quorate-machine-sets
    namespace: null
remove: true
---
component: before-4.17
object:
  kind: ValidatingAdmissionPolicyBinding
  metadata:
    name: quorate-machine-sets
    namespace: null
remove: true
---
component: cloud-credentials
object:
  apiVersion: cloudcredential.openshift.io/v1
  kind: CredentialsRequest
  metadata:
    name: quorate-aws
    namespace: openshift-machine-api
  spec:
    cloudTokenPath: /var/run/secrets/openshift/serviceaccount/token
    providerSpec:
      apiVersion: cloudcredential.openshift.io/v1
      kind: AWSProviderSpec
      statementEntries:
      - action:
        - elasticloadbalancing:DeregisterInstancesFromLoadBalancer
        - elasticloadbalancing:DeregisterTargets
        - elasticloadbalancing:DescribeInstanceHealth
        - elasticloadbalancing:DescribeLoadBalancers
        - elasticloadbalancing:DescribeTargetGroups
        - elasticloadbalancing:DescribeTargetHealth
        - elasticloadbalancing:RegisterInstancesWithLoadBalancer
        - elasticloadbalancing:RegisterTargets
        effect: Allow
        resource: "*"
    secretRef:
      name: quorate-cloud-credentials
      namespace: openshift-machine-api
    serviceAccountNames:
    - quorate
---
component: cloud-credentials
object:
  apiVersion: cloudcredential.openshift.io/v1
  kind: CredentialsRequest
  metadata:
    name: quorate-azure
    namespace: openshift-machine-api
  spec:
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
    secretRef:
      name: quorate-cloud-credentials
      namespace: openshift-machine-api
    serviceAccountNames:
    - quorate
---
component: cloud-credentials
object:
  apiVersion: cloudcredential.openshift.io/v1
  kind: CredentialsRequest
  metadata:
    name: quorate-gcp
    namespace: openshift-machine-api
  spec:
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
    secretRef:
      name: quorate-cloud-credentials
      namespace: openshift-machine-api
    serviceAccountNames:
    - quorate
---
component: dashboard
object:
  apiVersion: v1
  data:
    quorate.json: |
      {
        "uid": "quorate",
        "title": "quorate",
        "tags": ["openshift", "control-plane"],
        "schemaVersion": 22,
        "refresh": "30s",
        "time": {"from": "now-6h", "to": "now"},
        "templating": {
          "list": [
            {"name": "datasource", "label": "Prometheus", "type": "datasource", "query": "prometheus"},
            {"name": "cluster", "label": "Cluster", "type": "query", "datasource": "$datasource", "query": "label_values(quorate_leader, cluster)", "refresh": 2, "hide": 0, "sort": 1}
          ]
        },
        "panels": [
          {
            "id": 1,
            "type": "singlestat",
            "title": "Failures that etcd can tolerate",
            "span": 3,
            "gridPos": {"x": 0, "y": 0, "w": 6, "h": 4},
            "datasource": "$datasource",
            "options": {"fieldOptions": {"thresholds": [{"color": "red", "value": -0.5}, {"color": "green", "value": 0.5}]}},
            "format": "short", "decimals": 0, "valueName": "current", "colorValue": true, "colors": ["red", "green"], "thresholds": "1",
            "targets": [
              {"refId": "A", "expr": "min(quorate_tolerable_failures{cluster=~\"$cluster\"})", "legendFormat": "voters", "instant": true}
            ]
          },
          {
            "id": 2,
            "type": "singlestat",
            "title": "Healthy voters",
            "span": 3,
            "gridPos": {"x": 6, "y": 0, "w": 6, "h": 4},
            "datasource": "$datasource",
            "options": {"fieldOptions": {"thresholds": [{"color": "red", "value": -0.5}, {"color": "orange", "value": 1.5}, {"color": "green", "value": 2.5}]}},
            "format": "short", "decimals": 0, "valueName": "current", "colorValue": true, "colors": ["red", "orange", "green"], "thresholds": "2,3",
            "targets": [
              {"refId": "A", "expr": "min(quorate_healthy_voters{cluster=~\"$cluster\"})", "legendFormat": "voters", "instant": true}
            ]
          },
          {
            "id": 3,
            "type": "singlestat",
            "title": "Deletions held",
            "span": 3,
            "gridPos": {"x": 12, "y": 0, "w": 6, "h": 4},
            "datasource": "$datasource",
            "options": {"fieldOptions": {"thresholds": [{"color": "green", "value": -0.5}, {"color": "orange", "value": 0.5}]}},
            "format": "short", "decimals": 0, "valueName": "current", "colorValue": true, "colors": ["green", "orange"], "thresholds": "1",
            "targets": [
              {"refId": "A", "expr": "sum(quorate_deletions_held{cluster=~\"$cluster\"}) or 0 * max(quorate_replicas{cluster=~\"$cluster\"})", "legendFormat": "masters", "instant": true}
            ]
          },
          {
            "id": 4,
            "type": "singlestat",
            "title": "Leaders",
            "span": 3,
            "gridPos": {"x": 18, "y": 0, "w": 6, "h": 4},
            "datasource": "$datasource",
            "options": {"fieldOptions": {"thresholds": [{"color": "red", "value": -0.5}, {"color": "green", "value": 0.5}, {"color": "red", "value": 1.5}]}},
            "format": "short", "decimals": 0, "valueName": "current", "colorValue": true, "colors": ["red", "green", "red"], "thresholds": "1,2",
            "targets": [
              {"refId": "A", "expr": "sum(quorate_leader{cluster=~\"$cluster\"}) or vector(0)", "legendFormat": "replicas", "instant": true}
            ]
          },
          {
            "id": 5,
            "type": "graph",
            "title": "Masters",
            "span": 6,
            "gridPos": {"x": 0, "y": 4, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": false, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "max(quorate_replicas{cluster=~\"$cluster\"})", "legendFormat": "Machines"},
              {"refId": "B", "expr": "max(quorate_updated_replicas{cluster=~\"$cluster\"})", "legendFormat": "up to date"},
              {"refId": "C", "expr": "max(quorate_voters{cluster=~\"$cluster\"})", "legendFormat": "voters"},
              {"refId": "D", "expr": "max(quorate_healthy_voters{cluster=~\"$cluster\"})", "legendFormat": "healthy voters"}
            ]
          },
          {
            "id": 6,
            "type": "graph",
            "title": "Masters of each size",
            "span": 6,
            "gridPos": {"x": 12, "y": 4, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": true, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "max by (size) (quorate_masters{cluster=~\"$cluster\"})", "legendFormat": "{{size}}"}
            ]
          },
          {
            "id": 7,
            "type": "graph",
            "title": "The change",
            "span": 6,
            "gridPos": {"x": 0, "y": 12, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": true, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "max by (state, reason) (quorate_change{cluster=~\"$cluster\"})", "legendFormat": "{{state}} ({{reason}})"}
            ]
          },
          {
            "id": 8,
            "type": "graph",
            "title": "Waits",
            "span": 6,
            "gridPos": {"x": 12, "y": 12, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": true, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "max by (subject, reason, overdue) (quorate_waits{cluster=~\"$cluster\"})", "legendFormat": "{{subject}}: {{reason}}, overdue={{overdue}}"}
            ]
          },
          {
            "id": 9,
            "type": "graph",
            "title": "Conditions",
            "span": 6,
            "gridPos": {"x": 0, "y": 20, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": true, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "max by (type, status, reason) (quorate_condition{cluster=~\"$cluster\"})", "legendFormat": "{{type}}={{status}} ({{reason}})"}
            ]
          },
          {
            "id": 10,
            "type": "graph",
            "title": "Deletions held, by reason",
            "span": 6,
            "gridPos": {"x": 12, "y": 20, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": false, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "max by (reason) (quorate_deletions_held{cluster=~\"$cluster\"})", "legendFormat": "{{reason}}"}
            ]
          },
          {
            "id": 11,
            "type": "graph",
            "title": "Load-balancer targets",
            "span": 6,
            "gridPos": {"x": 0, "y": 28, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": false, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "max by (balancer, state) (quorate_load_balancer_targets{cluster=~\"$cluster\"})", "legendFormat": "{{balancer}} {{state}}"}
            ]
          },
          {
            "id": 12,
            "type": "graph",
            "title": "Replacements in the last day",
            "span": 6,
            "gridPos": {"x": 12, "y": 28, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": false, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "sum by (cause, result) (increase(quorate_replacements_total{cluster=~\"$cluster\"}[1d])) > 0", "legendFormat": "{{cause}} {{result}}"}
            ]
          },
          {
            "id": 13,
            "type": "graph",
            "title": "Mean time at each step of a replacement",
            "span": 6,
            "gridPos": {"x": 0, "y": 36, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "s", "min": 0}, {"format": "short", "show": false}],
            "stack": false, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "sum by (step) (quorate_replacement_step_duration_seconds_sum{cluster=~\"$cluster\"}) / sum by (step) (quorate_replacement_step_duration_seconds_count{cluster=~\"$cluster\"})", "legendFormat": "{{step}}"}
            ]
          },
          {
            "id": 14,
            "type": "graph",
            "title": "API requests",
            "span": 6,
            "gridPos": {"x": 12, "y": 36, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": false, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "sum by (verb, code) (rate(quorate_api_requests_total{cluster=~\"$cluster\"}[5m]))", "legendFormat": "{{verb}} {{code}}"}
            ]
          },
          {
            "id": 15,
            "type": "graph",
            "title": "Time to plan and act, 99th percentile",
            "span": 6,
            "gridPos": {"x": 0, "y": 44, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "s", "min": 0}, {"format": "short", "show": false}],
            "stack": false, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "histogram_quantile(0.99, sum by (le) (rate(quorate_pass_duration_seconds_bucket{cluster=~\"$cluster\"}[15m])))", "legendFormat": "pass"}
            ]
          }
        ]
      }
  kind: ConfigMap
  metadata:
    labels:
      app.kubernetes.io/name: quorate
      grafana_dashboard: "1"
    name: quorate-dashboard
    namespace: openshift-machine-api
---
component: dashboard
object:
  apiVersion: v1
  data:
    quorate.json: |
      {
        "uid": "quorate",
        "title": "quorate",
        "tags": ["openshift", "control-plane"],
        "schemaVersion": 22,
        "refresh": "30s",
        "time": {"from": "now-6h", "to": "now"},
        "templating": {
          "list": [
            {"name": "datasource", "label": "Prometheus", "type": "datasource", "query": "prometheus"},
            {"name": "cluster", "label": "Cluster", "type": "query", "datasource": "$datasource", "query": "label_values(quorate_leader, cluster)", "refresh": 2, "hide": 0, "sort": 1}
          ]
        },
        "panels": [
          {
            "id": 1,
            "type": "singlestat",
            "title": "Failures that etcd can tolerate",
            "span": 3,
            "gridPos": {"x": 0, "y": 0, "w": 6, "h": 4},
            "datasource": "$datasource",
            "options": {"fieldOptions": {"thresholds": [{"color": "red", "value": -0.5}, {"color": "green", "value": 0.5}]}},
            "format": "short", "decimals": 0, "valueName": "current", "colorValue": true, "colors": ["red", "green"], "thresholds": "1",
            "targets": [
              {"refId": "A", "expr": "min(quorate_tolerable_failures{cluster=~\"$cluster\"})", "legendFormat": "voters", "instant": true}
            ]
          },
          {
            "id": 2,
            "type": "singlestat",
            "title": "Healthy voters",
            "span": 3,
            "gridPos": {"x": 6, "y": 0, "w": 6, "h": 4},
            "datasource": "$datasource",
            "options": {"fieldOptions": {"thresholds": [{"color": "red", "value": -0.5}, {"color": "orange", "value": 1.5}, {"color": "green", "value": 2.5}]}},
            "format": "short", "decimals": 0, "valueName": "current", "colorValue": true, "colors": ["red", "orange", "green"], "thresholds": "2,3",
            "targets": [
              {"refId": "A", "expr": "min(quorate_healthy_voters{cluster=~\"$cluster\"})", "legendFormat": "voters", "instant": true}
            ]
          },
          {
            "id": 3,
            "type": "singlestat",
            "title": "Deletions held",
            "span": 3,
            "gridPos": {"x": 12, "y": 0, "w": 6, "h": 4},
            "datasource": "$datasource",
            "options": {"fieldOptions": {"thresholds": [{"color": "green", "value": -0.5}, {"color": "orange", "value": 0.5}]}},
            "format": "short", "decimals": 0, "valueName": "current", "colorValue": true, "colors": ["green", "orange"], "thresholds": "1",
            "targets": [
              {"refId": "A", "expr": "sum(quorate_deletions_held{cluster=~\"$cluster\"}) or 0 * max(quorate_replicas{cluster=~\"$cluster\"})", "legendFormat": "masters", "instant": true}
            ]
          },
          {
            "id": 4,
            "type": "singlestat",
            "title": "Leaders",
            "span": 3,
            "gridPos": {"x": 18, "y": 0, "w": 6, "h": 4},
            "datasource": "$datasource",
            "options": {"fieldOptions": {"thresholds": [{"color": "red", "value": -0.5}, {"color": "green", "value": 0.5}, {"color": "red", "value": 1.5}]}},
            "format": "short", "decimals": 0, "valueName": "current", "colorValue": true, "colors": ["red", "green", "red"], "thresholds": "1,2",
            "targets": [
              {"refId": "A", "expr": "sum(quorate_leader{cluster=~\"$cluster\"}) or vector(0)", "legendFormat": "replicas", "instant": true}
            ]
          },
          {
            "id": 5,
            "type": "graph",
            "title": "Masters",
            "span": 6,
            "gridPos": {"x": 0, "y": 4, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": false, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "max(quorate_replicas{cluster=~\"$cluster\"})", "legendFormat": "Machines"},
              {"refId": "B", "expr": "max(quorate_updated_replicas{cluster=~\"$cluster\"})", "legendFormat": "up to date"},
              {"refId": "C", "expr": "max(quorate_voters{cluster=~\"$cluster\"})", "legendFormat": "voters"},
              {"refId": "D", "expr": "max(quorate_healthy_voters{cluster=~\"$cluster\"})", "legendFormat": "healthy voters"}
            ]
          },
          {
            "id": 6,
            "type": "graph",
            "title": "Masters of each size",
            "span": 6,
            "gridPos": {"x": 12, "y": 4, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": true, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "max by (size) (quorate_masters{cluster=~\"$cluster\"})", "legendFormat": "{{size}}"}
            ]
          },
          {
            "id": 7,
            "type": "graph",
            "title": "The change",
            "span": 6,
            "gridPos": {"x": 0, "y": 12, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": true, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "max by (state, reason) (quorate_change{cluster=~\"$cluster\"})", "legendFormat": "{{state}} ({{reason}})"}
            ]
          },
          {
            "id": 8,
            "type": "graph",
            "title": "Waits",
            "span": 6,
            "gridPos": {"x": 12, "y": 12, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": true, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "max by (subject, reason, overdue) (quorate_waits{cluster=~\"$cluster\"})", "legendFormat": "{{subject}}: {{reason}}, overdue={{overdue}}"}
            ]
          },
          {
            "id": 9,
            "type": "graph",
            "title": "Conditions",
            "span": 6,
            "gridPos": {"x": 0, "y": 20, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": true, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "max by (type, status, reason) (quorate_condition{cluster=~\"$cluster\"})", "legendFormat": "{{type}}={{status}} ({{reason}})"}
            ]
          },
          {
            "id": 10,
            "type": "graph",
            "title": "Deletions held, by reason",
            "span": 6,
            "gridPos": {"x": 12, "y": 20, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": false, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "max by (reason) (quorate_deletions_held{cluster=~\"$cluster\"})", "legendFormat": "{{reason}}"}
            ]
          },
          {
            "id": 11,
            "type": "graph",
            "title": "Load-balancer targets",
            "span": 6,
            "gridPos": {"x": 0, "y": 28, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": false, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "max by (balancer, state) (quorate_load_balancer_targets{cluster=~\"$cluster\"})", "legendFormat": "{{balancer}} {{state}}"}
            ]
          },
          {
            "id": 12,
            "type": "graph",
            "title": "Replacements in the last day",
            "span": 6,
            "gridPos": {"x": 12, "y": 28, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": false, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "sum by (cause, result) (increase(quorate_replacements_total{cluster=~\"$cluster\"}[1d])) > 0", "legendFormat": "{{cause}} {{result}}"}
            ]
          },
          {
            "id": 13,
            "type": "graph",
            "title": "Mean time at each step of a replacement",
            "span": 6,
            "gridPos": {"x": 0, "y": 36, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "s", "min": 0}, {"format": "short", "show": false}],
            "stack": false, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "sum by (step) (quorate_replacement_step_duration_seconds_sum{cluster=~\"$cluster\"}) / sum by (step) (quorate_replacement_step_duration_seconds_count{cluster=~\"$cluster\"})", "legendFormat": "{{step}}"}
            ]
          },
          {
            "id": 14,
            "type": "graph",
            "title": "API requests",
            "span": 6,
            "gridPos": {"x": 12, "y": 36, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "short", "min": 0}, {"format": "short", "show": false}],
            "stack": false, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "sum by (verb, code) (rate(quorate_api_requests_total{cluster=~\"$cluster\"}[5m]))", "legendFormat": "{{verb}} {{code}}"}
            ]
          },
          {
            "id": 15,
            "type": "graph",
            "title": "Time to plan and act, 99th percentile",
            "span": 6,
            "gridPos": {"x": 0, "y": 44, "w": 12, "h": 8},
            "datasource": "$datasource",
            "legend": {"show": true},
            "yaxes": [{"format": "s", "min": 0}, {"format": "short", "show": false}],
            "stack": false, "lines": true, "linewidth": 1, "fill": 1,
            "targets": [
              {"refId": "A", "expr": "histogram_quantile(0.99, sum by (le) (rate(quorate_pass_duration_seconds_bucket{cluster=~\"$cluster\"}[15m])))", "legendFormat": "pass"}
            ]
          }
        ]
      }
  kind: ConfigMap
  metadata:
    labels:
      app.kubernetes.io/name: quorate
      console.openshift.io/dashboard: "true"
    name: quorate-dashboard
    namespace: openshift-config-managed
---
component: etcd-access
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: Role
  metadata:
    name: quorate-etcd-access
    namespace: openshift-etcd
  rules:
  - apiGroups:
    - ""
    resourceNames:
    - etcd-client
    resources:
    - secrets
    verbs:
    - list
  - apiGroups:
    - ""
    resourceNames:
    - etcd-ca-bundle
    resources:
    - configmaps
    verbs:
    - list
---
component: etcd-access
object:
  apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata:
    name: quorate-etcd-access
    namespace: openshift-etcd
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: Role
    name: quorate-etcd-access
  subjects:
  - kind: ServiceAccount
    name: quorate
    namespace: openshift-machine-api
---
component: monitoring
object:
  apiVersion: v1
  kind: Service
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
    namespace: openshift-machine-api
  spec:
    clusterIP: None
    ports:
    - name: metrics
      port: 8080
      targetPort: metrics
    selector:
      app.kubernetes.io/name: quorate
---
component: monitoring
object:
  apiVersion: monitoring.coreos.com/v1
  kind: ServiceMonitor
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
    namespace: openshift-machine-api
  spec:
    endpoints:
    - interval: 30s
      port: metrics
    selector:
      matchLabels:
        app.kubernetes.io/name: quorate
---
component: monitoring
object:
  apiVersion: monitoring.coreos.com/v1
  kind: PrometheusRule
  metadata:
    labels:
      app.kubernetes.io/name: quorate
    name: quorate
    namespace: openshift-machine-api
  spec:
    groups:
    - name: quorate
      rules:
      - alert: QuorateMasterDown
        annotations:
          description: "{{ range printf `max by (reason) (quorate_master_down{machine=%q})` $labels.machine | query }}{{ $labels.machine }}: {{ .Labels.reason }}. {{ end }}`quorate status` says when it is repaired, or why it is not."
          runbook: docs/runbook.md#quoratemasterdown
          summary: Master {{ $labels.machine }} is down.
        expr: max by (namespace, machine) (quorate_master_down) == 1
        for: 2m
        labels:
          severity: warning
      - alert: QuorateMasterFlapping
        annotations:
          description: "{{ $labels.machine }}: MasterFlapping. It has gone down three times in a day."
          runbook: docs/runbook.md#quoratemasterflapping
          summary: Master {{ $labels.machine }} keeps going down.
        expr: max by (namespace, machine) (quorate_master_flapping) == 1
        labels:
          severity: warning
      - alert: QuorateQuorumAtRisk
        annotations:
          description: "{{ range query `max by (subject, reason) (quorate_waits{overdue=\"true\"})` | sortByLabel \"subject\" }}{{ .Labels.subject }}: {{ .Labels.reason }}. {{ end }}For 15 minutes etcd has had no voter to spare, and something has been past its deadline."
          runbook: docs/runbook.md#quoratequorumatrisk
          summary: etcd cannot lose another voter, and nothing is mending that.
        expr: >-
          min by (namespace) (quorate_tolerable_failures) == 0 and on (namespace) max by
          (namespace) (quorate_waits{overdue="true"}) > 0
        for: 15m
        labels:
          severity: critical
      - alert: QuorateWaitOverdue
        annotations:
          description: "{{ range query `max by (subject, reason) (quorate_waits{overdue=\"true\"})` | sortByLabel \"subject\" }}{{ .Labels.subject }}: {{ .Labels.reason }}. {{ end }}For 10 minutes something has been past its deadline. `quorate status` has its remedy."
          runbook: docs/runbook.md#quoratewaitoverdue
          summary: The control plane needs a person.
        expr: >-
          max by (namespace) ( quorate_waits{overdue="true",
          reason!~"MasterUnhealthy|HostKept"} or quorate_waits{overdue="true"} unless on (namespace)
          quorate_master_down) > 0
        for: 10m
        labels:
          severity: warning
      - alert: QuorateDeletionHeldTooLong
        annotations:
          description: "{{ range query `max by (machine, reason) (quorate_deletions_held)` | sortByLabel \"machine\" }}{{ .Labels.machine }}: {{ .Labels.reason }}. {{ end }}The gate has been holding a deleting master for an hour. `quorate status` says why."
          runbook: docs/runbook.md#quoratedeletionheldtoolong
          summary: A deleted master cannot leave.
        expr: max by (namespace) (quorate_deletions_held) > 0
        for: 1h
        labels:
          severity: warning
      - alert: QuorateRolloutFailed
        annotations:
          description: "{{ range query `max by (reason) (quorate_condition{reason=~\"RolledBack|AttemptsExhausted\"})` | sortByLabel \"reason\" }}{{ .Labels.reason }}. {{ end }}A change was rolled back, or a slot is out of attempts. `quorate status` has the last error."
          runbook: docs/runbook.md#quoraterolloutfailed
          summary: New masters keep failing.
        expr: >-
          max by (namespace) (quorate_condition{reason=~"RolledBack|AttemptsExhausted"})
          == 1
        for: 5m
        labels:
          severity: warning
      - alert: QuorateRepairStopped
        annotations:
          description: "{{ range query `max by (reason) (quorate_condition{type=\"RepairAllowed\"})` | sortByLabel \"reason\" }}{{ .Labels.reason }}. {{ end }}Repair has been stopped for 15 minutes. The condition RepairAllowed says more."
          runbook: docs/runbook.md#quoraterepairstopped
          summary: A dead master would not be replaced.
        expr: >-
          max by (namespace) (quorate_condition{type="RepairAllowed", status!="True",
          reason!~"Disabled|Paused|PausedByAdmin|NoSpareCapacity|HostKept|NoVoterToSpare|NodeCordoned|Upgrading"}) == 1 unless on (namespace) quorate_master_down
        for: 15m
        labels:
          severity: warning
      - alert: QuorateLoadBalancerOutOfStep
        annotations:
          description: "{{ range query `max by (reason) (quorate_condition{type=\"LoadBalancersSynced\"})` | sortByLabel \"reason\" }}{{ .Labels.reason }}. {{ end }}A balancer has been unreachable or wrong for 30 minutes. The condition LoadBalancersSynced names it."
          runbook: docs/runbook.md#quorateloadbalanceroutofstep
          summary: A load balancer does not match the masters.
        expr: >-
          max by (namespace) (quorate_condition{type="LoadBalancersSynced",
          status="False"}) == 1
        for: 30m
        labels:
          severity: warning
      - alert: QuorateMasterReplaced
        annotations:
          description: "{{ $labels.machine }}: {{ $labels.cause }}. It was replaced in the last hour. `quorate history` says how that went."
          runbook: docs/runbook.md#quoratemasterreplaced
          summary: A master was replaced.
        expr: >-
          time() - max by (namespace, machine, cause)
          (quorate_last_replacement_timestamp_seconds{cause!~"Added|Retired"}) < 3600
        labels:
          severity: info
      - alert: QuoratePauseForgotten
        annotations:
          description: "{{ range query `max by (reason) (quorate_paused)` | sortByLabel \"reason\" }}{{ .Labels.reason }}. {{ end }}Rollouts or repair have been paused for 24 hours. `quorate status` says how to resume."
          runbook: docs/runbook.md#quoratepauseforgotten
          summary: quorate has been paused for a day.
        expr: max by (namespace) (max_over_time(quorate_paused[10m])) == 1
        for: 24h
        labels:
          severity: warning
      - alert: QuorateMaintenanceForgotten
        annotations:
          description: "{{ range printf `max by (reason) (quorate_waits{subject=%q})` $labels.subject | query }}{{ $labels.subject }}: {{ .Labels.reason }}. {{ end }}For 24 hours no other master could have been repaired."
          runbook: docs/runbook.md#quoratemaintenanceforgotten
          summary: A master has been out of service for a day.
        expr: >-
          max by (namespace, subject)
          (max_over_time(quorate_waits{reason=~"NodeCordoned|UnderMaintenance"}[10m])) > 0
        for: 24h
        labels:
          severity: warning
      - alert: QuorateNoLeader
        annotations:
          description: >-
            For 5 minutes no replica has held the Lease. No dead master is repaired, a
            deleted one stays held, and the other alerts are blind.
          runbook: docs/runbook.md#quoratenoleader
          summary: No replica of quorate is acting.
        expr: absent(quorate_leader == 1)
        for: 5m
        labels:
          namespace: openshift-machine-api
          severity: warning
