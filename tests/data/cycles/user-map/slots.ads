MyType = "Machine"
Name = "slot1@a"
Machine = "a"
SlotID = 1
State = "Unclaimed"
Activity = "Idle"
Cpus = 1
Memory = 2048
SlotWeight = Cpus
Requirements = userMap("Projects", TARGET.Owner, "cms") == "cms"
Rank = 0
CurrentRank = 0

MyType = "Machine"
Name = "slot1@b"
Machine = "b"
SlotID = 1
State = "Unclaimed"
Activity = "Idle"
Cpus = 1
Memory = 2048
SlotWeight = Cpus
Requirements = userMap("Projects", TARGET.Owner) == "lhcb"
Rank = 0
CurrentRank = 0

MyType = "Machine"
Name = "slot1@c"
Machine = "c"
SlotID = 1
State = "Unclaimed"
Activity = "Idle"
Cpus = 1
Memory = 2048
SlotWeight = Cpus
Requirements = userMap("Projects", TARGET.Owner, "x", "none") == "none"
Rank = 0
CurrentRank = 0
