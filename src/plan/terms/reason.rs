//! The names that status gives to waits, warnings and conditions. `make generate` turns the comments below into
//! docs/reasons.md: what each means, and after `Do:`, what a person can do.

/// A reason does not say whether a wait is overdue. Of those that are, the earliest here is reported first, so a
/// cause stands before its effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Reason {
    // The spec
    /// A newer quorate has run here, so this one starts nothing.
    /// Do: Install the newer one again.
    NewerVersion,
    /// A field cannot be used, so no rollout starts. Repair stops only for a `repair` time under 1 ms or over 999999h.
    /// Do: Correct the named field.
    InvalidSpec,

    // Why adoption is refused
    /// The cluster does not serve the Machine API.
    NoMachineAPI,
    /// A master has another controller, or a ControlPlaneMachineSet is Active.
    /// Do: Opt in with `--from-cpms`.
    ForeignController,
    /// Cluster API has authority over a master.
    ClusterAPIAuthority,
    /// Someone else's MachineSet, health check or hook has one of quorate's names.
    /// Do: Rename or remove it.
    NameTaken,
    /// A NodeHealthCheck or another MachineHealthCheck selects a master.
    /// Do: Narrow its selector.
    RivalHealthCheck,
    /// OpenShift is older than 4.12.
    OpenShiftTooOld,
    /// The cluster has an arbiter, two Nodes, one Node or a hosted control plane.
    UnsupportedTopology,
    /// There are under three masters, over five, or four of which one does not vote.
    WrongMasterCount,
    /// The cluster has no ID to name the MachineSets by.
    NoClusterID,
    /// A master is being deleted.
    /// Do: Wait until it has gone.
    MasterDeleting,
    /// A master has no providerSpec to copy.
    NoProviderSpec,
    /// A providerSpec has a fixed address, MAC address or NAT rule, which two Machines cannot share. vSphere's
    /// `ipAddrs` are allowed.
    PinnedIdentity,
    /// A Machine has no Node or no vote, and is not clearly a dead master.
    UntiedMaster,
    /// The masters are mirrored to Cluster API, whose controller could delete them at an opt-out. If the mirror comes
    /// on later, an opt-out stops before it deletes a set.
    ClusterAPIMirror,
    /// OpenShift's boot-image updater would break the masters' MachineSets, or block upgrades.
    /// Do: See [Boot images](boot-images.md).
    BootImageUpdater,

    // The API and the evidence
    /// The API server rejects one of quorate's writes.
    /// Do: Fix the permission or webhook that the error names.
    WriteFailed,
    /// Someone has undone a write three times.
    /// Do: Stop the named writer, and make its change in the ControlPlane.
    Contested,
    /// A kind cannot be read, or one of its objects is malformed. Whatever depends on it waits.
    /// Do: Fix what the error names.
    Unreadable,
    /// The ConfigMap `etcd-endpoints` is missing or empty, so no deletion is provably safe.
    /// Do: Run `kubectl describe clusteroperator etcd`.
    VoterListMissing,
    /// That list is unusable. From 4.21 it often has Node names for a minute after a death.
    /// Do: If it lasts, run `kubectl describe clusteroperator etcd`.
    VoterListUntrusted,
    /// Two members each have a quorum and list different members, as after a half-finished restore.
    /// Do: Stop etcd on every master but the restored one.
    MembersDisagree,
    /// A master has a new address, and etcd has its member at the old one.
    /// Do: Give it the old address and reboot it. Or remove its member as status says, and delete its Machine.
    AddressChanged,
    /// The voters and Nodes do not match the Machines, so quorate [stands down](repair.md#standing-down).
    /// Do: Finish the restore. Or make sure that the master is gone, and remove the named member or Node.
    StandingDown,
    /// etcd's PodDisruptionBudget is missing, so every deletion is held. An upgrade may remove it for up to an hour.
    /// Do: Run `kubectl describe clusteroperator etcd`.
    BudgetMissing,
    /// That budget's status is older than its spec.
    /// Do: If it lasts, check kube-controller-manager.
    BudgetStale,
    /// A slot has neither a Machine nor a MachineSet.
    /// Do: Create a master Machine.
    SlotEmpty,
    /// A successor would be broken, so rollouts and repair stop.
    /// Do: [Correct the providerSpec](changed-masters.md#a-providerspec-that-would-give-a-broken-master).
    BrokenTemplate,
    /// On PowerVS, a MachineSet's Machines would have names over 47 characters.
    /// Do: Run the printed command. The set is made again with a shorter name.
    NameTooLong,
    /// The provider cannot look up a master's instance, so it could make no successor. An error about the dead master
    /// alone holds repair for `stuckAfter` at most.
    /// Do: Fix the quoted error, which is often the cloud's credentials.
    ProviderFails,
    /// A replacement would undo a change that was made in place.
    /// Do: [Keep the change, or give it up](changed-masters.md#masters-that-were-changed-in-place).
    ChangeWouldBeLost,
    /// The etcd operator's quorum check is off, so no rollout starts.
    /// Do: When the restore is over, run the printed command.
    QuorumCheckOff,
    /// `replicas` is below the number of masters that the cluster was installed with.
    /// Do: Set it back.
    BelowInstalledCount,

    // Unhealthy masters
    /// Two or more masters are down, probably from one cause, so repair stops.
    /// Do: Find the cause, and power them on.
    TooManyUnhealthy,
    /// The etcd operator will not remove a dead member.
    /// Do: Run the printed command, or let quorate [manage the members](members.md).
    MemberRemovalNeeded,
    /// quorate does not remove a member that may be alive.
    /// Do: Fix that master's kubelet or guard, or power it off.
    MemberMayBeAlive,
    /// quorate is about to remove a member.
    /// Do: If etcd refuses, read the `StepFailed` Events, and fix the other members.
    MemberRemovalPending,
    /// Without this master, the healthy voters would be no majority.
    /// Do: Bring another master back.
    NoMajority,
    /// A successor has no host, address or quota.
    /// Do: Add [a spare](on-premises.md#with-no-spare). For a deleting master, see
    /// [the runbook](runbook.md#with-no-voter-to-spare).
    SpareNeeded,
    /// A deleted master's host has to be powered off.
    /// Do: Run the printed command, or power it off by hand.
    PowerOffNeeded,
    /// A successor does not join, and with no voter to spare it is not safe to discard.
    /// Do: See [the runbook](runbook.md#with-no-voter-to-spare).
    LearnerStuck,
    /// A master is down. Status says when it is repaired, or why it is not.
    /// Do: See [A dead master](runbook.md#a-dead-master).
    MasterUnhealthy,
    /// The provider calls a master Failed that may be running.
    /// Do: [Fix the cause](changed-masters.md#failed-machines-with-a-healthy-etcd), and run `quorate replace NAME`.
    MachineFailed,
    /// A slot has no master after `rollout.maxAttempts` attempts. quorate keeps trying.
    /// Do: Fix the quoted error.
    AttemptsExhausted,

    // The Machine API
    /// Someone else's hook holds a deleting Machine. quorate removes only its own.
    /// Do: Find out why its owner keeps it.
    OtherHook,
    /// A master is dead, and the health check has yet to ask for a repair.
    /// Do: Read the conditions of MachineHealthCheck `control-plane`. Check that the pod `machine-api-controllers`
    /// runs, and that the ClusterRole `quorate-health-check` exists.
    AwaitingRequest,
    /// A master is cordoned, so no other is repaired or let go.
    /// Do: Uncordon it when its work is done, unless it is deleting or an upgrade is running.
    NodeCordoned,
    /// The Machine API is draining a master's Node.
    /// Do: If it lasts, fix what the Machine's `DrainRequeued` Events name.
    Draining,
    /// The Machine API is removing a Machine, or wiping its host.
    /// Do: If it lasts, fix what its Events name.
    Removing,
    /// A MachineSet has yet to take up its new template.
    /// Do: If it lasts, check the pod `machine-api-controllers`.
    TemplatePending,
    /// A new Machine has no bare-metal host.
    /// Do: Add [a spare](on-premises.md#with-no-spare).
    WaitingForHost,
    /// A new Machine has no fixed address.
    /// Do: Add [a spare](on-premises.md#with-no-spare).
    WaitingForAddress,
    /// A new Machine is being made.
    /// Do: If it lasts, fix what the quoted Event names.
    Provisioning,

    // Revisions
    /// etcd's revision has made no progress for `stuckAfter`, and quorate keeps waiting.
    /// Do: Read the logs of the installer and etcd pods on the named Node.
    EtcdRevisionStuck,
    /// Another static pod's revision is stuck. Replacements start without it, since a new master may be the cure.
    RevisionStuck,
    /// A successor's API server, controller manager or scheduler fails, so the old master stays.
    /// Do: Mend the named pod, or delete the successor's Machine.
    SuccessorPodFails,
    /// In a surge, the old masters wait for every successor.
    /// Do: See what the named slot waits for.
    OtherSuccessorPending,
    /// OpenShift is restarting etcd on one master after another.
    EtcdRevisionRollingOut,
    /// OpenShift is restarting another static pod in that way.
    RevisionRollingOut,
    /// A member is down for such a restart. It is not repaired.
    Restarting,
    /// The control plane has yet to be calm for `rollout.settleTime`.
    Settling,

    // Load balancers
    /// Nothing would put a new master in the API's balancer.
    /// Do: [Add it yourself, or say who does](load-balancers.md#a-balancer-that-quorate-does-not-know).
    LoadBalancerNotManaged,
    /// A balancer does not answer, so no rollout starts.
    /// Do: Fix the route or the proxy from quorate's pods.
    LoadBalancerUnreachable,
    /// The cloud's credentials are missing or refused. Nothing waits for that balancer.
    /// Do: Fix [the credentials](load-balancers.md#credentials).
    LoadBalancerNoAccess,
    /// A balancer lacks a live master, or keeps one that is gone.
    /// Do: If it lasts, fix that master's API server or firewall.
    LoadBalancerOutOfStep,
    /// A leaving master's connections have up to `loadBalancers.drainTimeout` to end.
    LoadBalancerDraining,

    // The gate and replacements
    /// A master has no guard, as after a drain or in an upgrade, so no other may go.
    /// Do: If it lasts, run `kubectl describe clusteroperator etcd`.
    GuardMissing,
    /// A deleting master's member is gone, but its guard is still Ready.
    /// Do: If it lasts, look at its etcd pod.
    GuardStillReady,
    /// A deleting master's member is still in etcd.
    /// Do: If its successor votes, read the etcd operator's log.
    EtcdOperatorHook,
    /// Another voter is down.
    /// Do: Bring it back.
    VoterUnhealthy,
    /// Too few guards are Ready for etcd's PodDisruptionBudget.
    /// Do: Bring those masters back.
    BudgetTooLow,
    /// A Node is kept, because OpenShift would otherwise restart a voter that etcd needs.
    /// Do: Wait, and [do not delete it](runbook.md#with-no-voter-to-spare).
    KeptForInstaller,
    /// A Node that someone deleted stays until etcd has a voter to spare.
    /// Do: See [A Node that does not go](runbook.md#a-node-that-does-not-go).
    NodeKept,
    /// A dead master's successor is made once its member is out, or after `stuckAfter`.
    AwaitingMemberRemoval,
    /// A successor has a Node, and has yet to vote.
    Joining,
    /// A deleted master is held until its successor is a healthy voter.
    /// Do: Fix any `Last error` in status.
    SlotNotFilled,
    /// Masters leave one at a time, and another is first.
    /// Do: See what that one waits for.
    MasterLeaving,
    /// An attempt has failed, and the next starts after a delay.
    BackingOff,
    /// A replacement is being undone.
    Undoing,
    /// A master is being replaced.
    Replacing,
    /// A slot is being added or retired.
    Scaling,
    /// The masters are being adopted.
    Adopting,
    /// The ControlPlane is being deleted, and the masters are being handed back.
    OptingOut,
    /// quorate's own next step is due.
    /// Do: If it lasts, read the controller's log.
    Working,
    /// Waits have kept starting over for [hours](api.md#waits).
    /// Do: Read the other waits, and find what restarts them.
    NoProgress,

    // What holds repair or a rollout
    /// `disableNodeAutoRepair` is set, and the health check is removed.
    Disabled,
    /// `paused` is set, so nothing starts, repair included.
    /// Do: Run `quorate resume`.
    Paused,
    /// `rollout.paused` is set. Repair goes on.
    /// Do: Run `quorate resume`.
    RolloutPaused,
    /// Someone has paused the health check, which holds repair.
    /// Do: Remove the named annotation.
    PausedByAdmin,
    /// A dead master's successor could get no host or address, not even that master's.
    /// Do: Add [a spare](on-premises.md).
    NoSpareCapacity,
    /// A master is under [maintenance](glossary.md#maintenance), and is left alone.
    UnderMaintenance,
    /// On bare metal, repair wipes no host without `repair.wipeHosts`.
    /// Do: Bring a dead host back. Or delete its Machine, which wipes every disk.
    HostKept,
    /// etcd could not survive another death until a successor votes.
    NoVoterToSpare,
    /// A remediator is [rebooting](on-premises.md#a-reboot-first) a dead master.
    FirstTry,
    /// OpenShift is upgrading. No rollout starts, and a master has `upgradeTimeout` to return.
    Upgrading,
    /// Several masters were down together. The last gets `unhealthyAfter` from when the others returned.
    /// Do: Power it on.
    SharedOutage,
    /// The strategy leaves outdated masters to you.
    /// Do: Run `quorate replace`, or choose `RollingUpdate`.
    OnDelete,
    /// No window is open.
    /// Do: Wait, or run `quorate start-now`.
    OutsideWindow,
    /// `rollout.after` lies ahead.
    Scheduled,
    /// The CronJob in `rollout.requireBackup` does not exist.
    /// Do: Correct its name.
    BackupJobMissing,
    /// That CronJob has not succeeded lately.
    /// Do: Run the printed command, which starts it now.
    BackupNeeded,
    /// quorate waits up to 5 s for the masters' load before it shrinks them.
    ReadingLoad,
    /// The load would overload smaller or fewer masters.
    /// Do: Choose a larger size, or [shrink anyway](resizing.md#a-smaller-size).
    WouldOverload,
    /// A change failed, and was undone.
    /// Do: Correct the template. Or fix the cause, and run `quorate retry`.
    RolledBack,
    /// A change was rolled back because its Machine came out outdated, as when a webhook forces the old size.
    BornOutdated,
    /// A change was rolled back because a successor voted, and then was down for `unhealthyAfter`.
    SuccessorDied,
    /// A master has no slot, so it would not be replaced.
    /// Do: Delete it, or run `quorate scale 5`.
    ExtraMaster,
    /// Of three or more failure domains, one holds most of the masters.
    /// Do: Replace the outdated masters.
    MajorityInOneDomain,

    // Warnings, which block nothing
    /// A master has gone down three times in a day, unplanned.
    /// Do: See [the runbook](runbook.md#quoratemasterflapping).
    MasterFlapping,
    /// An instance was [changed in place](changed-masters.md#masters-that-were-changed-in-place).
    /// Do: Edit its Machine to match.
    InstanceDiffers,
    /// A Machine has an edit that its successor would lack.
    /// Do: Make it in `spec.template` too.
    MachineEdited,
    /// quorate does not recognise a size, or it is an OpenStack flavor.
    UnknownSize,
    /// The new size has fewer vCPUs or less memory.
    SmallerSize,
    /// A MachineSet asks for a disk under 100 GB.
    SmallDisk,
    /// One master is over `maxLoadPercent`, and the others are well below it.
    HotMaster,
    /// The load has been high for `scaleUpAfter`, and no larger size can be chosen.
    Overloaded,
    /// The masters' metrics are missing, old or impossible.
    LoadUnknown,
    /// Losing one zone would lose quorum, now or after the rollout.
    /// Do: List [failure domains](failure-domains.md).
    SharedZone,
    /// Four masters survive only one failure, as three do.
    /// Do: Scale to 3 or 5.
    FourMasters,
    /// The cluster has grown, so the etcd operator removes a deleted master's member before it has a successor.
    /// Do: Use `quorate replace`, and not a deletion.
    AboveInstalledCount,
    /// Red Hat does not document this change in the number of masters.
    UndocumentedScaling,
    /// Nothing will power off this master's host when it goes.
    /// Do: Power it off by hand then.
    HostStaysOn,
    /// OpenShift may not update the masters' boot image, and would then refuse to upgrade.
    /// Do: See [Boot images](boot-images.md).
    UpgradesMayBeBlocked,
    /// quorate repairs [without a health check](repair.md#beside-a-nodehealthcheck).
    NoHealthCheck,
    /// If you opted in, repair would delete this master at once.
    DeletedAtOnce,
    /// If you opted in, repair would be off.
    RepairOff,
    /// `etcd-access` is missing, its certificate has expired, or no voter answers. quorate works as without
    /// `manageMembers`.
    EtcdUnreachable,
    /// etcd has a NOSPACE or CORRUPT alarm, which starts no repair. It stops writes, so it may show only in the log.
    EtcdAlarm,
    /// A new master would take one of the named hosts. It also names those that are to be wiped.
    /// Do: To keep it off the workers' spares, set a [`hostSelector`](on-premises.md#bare-metal).
    NextHost,
    /// The template for `firstTry` is missing or unreadable.
    NoFirstTry,
    /// A spare address is for a network that no master uses.
    UnusedAddress,

    // Only in conditions
    /// The Nodes and guards show no healthy majority, and yet etcd works. Deletions are held.
    /// Do: After a [hibernation](hibernating.md), approve the kubelets' certificates.
    EvidenceDisagrees,
    /// Quorum depends on voters that have no Machine.
    VotersWithoutMachines,
    /// Under a majority of the voters are healthy. Only files show this, since an API that answers has a quorum.
    /// Do: See [After quorum is lost](recovery.md).
    NoQuorum,
    /// Repair begins once the masters are adopted.
    /// Do: Read the condition `Adopted`.
    NotAdopted,
    /// A master has yet to be replaced, or moved to its failure domain.
    Outdated,
    /// `loadBalancers.management` leaves the balancers alone.
    Unmanaged,
    /// quorate manages no balancer here.
    NoLoadBalancers,
    /// Every balancer holds the live masters, and no former ones.
    InStep,
    /// Every slot's MachineSet owns its master.
    Adopted,
    /// A majority of the voters are healthy.
    Quorum,
    /// Every master matches its template.
    UpToDate,
    /// No master is waiting to be replaced.
    Done,
    /// No wait is overdue.
    AsExpected,
    /// A dead master would be repaired.
    Armed,
    /// The masters are spread evenly over the failure domains.
    Even,
}
