"""The attributes that a cycle reads by name, in lower case. It also reads those that expressions mention.

List an attribute here when the cycle starts to read it, because a real pool is asked for no others.
The simulator also takes jobs for alike if they agree on these.
"""


def keys_in(names: str) -> frozenset[str]:
    return frozenset(names.lower().split())


JOB_SIZES = ("requestmemory", "requestdisk", "allowedexecuteduration")
"""With less of these, a job fits wherever it did before."""
JOB_WIDTHS = ("requestcpus", "requestgpus")
"""These also decide whether a job may have a reservation."""
JOB_TERMS = ("concurrencylimits", "maxjobretirementtime", "requiregpus")
"""The other conditions on which a job takes a slot, besides its `Requirements` and `Rank`."""

JOB_KEYS = keys_in("""
    ClusterId ProcId GlobalJobId AutoClusterId JobStatus JobUniverse MinHosts Owner User AccountingGroup
    AcctGroup VO x509UserProxyVOName JobPrio PreJobPrio1 PreJobPrio2 PostJobPrio1 PostJobPrio2 Requirements
    Rank NumaPolicy NumaResources Gang GangName GangSize GangRole GangIndex GangCluster RemoteHost
    JobCurrentStartDate
""").union(JOB_SIZES, JOB_WIDTHS, JOB_TERMS)

CLAIM_KEYS = keys_in("""
    Name Machine MyType State Activity DynamicSlot SlotWeight MachineResources Cpus Memory Disk GPUs
    AvailableGPUs RemoteUser AccountingGroup ConcurrencyLimits Rank CurrentRank JobId GlobalJobId JobStart
    EnteredCurrentActivity TotalJobRunTime RetirementTimeRemaining MaxJobRetirementTime MachineMaxVacateTime
    AllowedExecuteDuration AssignedNumaNode
""")
"""What is read of a claim that no job can preempt, besides the amount of each of its `MachineResources`."""

SLOT_KEYS = CLAIM_KEYS | keys_in("""
    MyAddress Requirements NegotiatorRequirements SlotID PartitionableSlot TotalSlotCpus TotalSlotMemory
    TotalSlotDisk TotalSlotGPUs NumaNodes RemoteOwner RemoteGroup RemoteNegotiatingGroup RemoteAutoregroup
    PreemptingUser PreemptingAccountingGroup PreemptingRank PreemptingConcurrencyLimits Offline
    OfflinePrimarySlotName WantClaiming WantAdRevaluate CurMatches GhostMultiplier
""")

MERGE_KEYS = keys_in("""
    PslotRollupInformation NumDynamicSlots ChildName ChildCurrentRank ChildRemoteUser ChildRemoteOwner
    ChildAccountingGroup ChildRetirementTimeRemaining
""")
"""What `ALLOW_PSLOT_PREEMPTION` reads besides."""
