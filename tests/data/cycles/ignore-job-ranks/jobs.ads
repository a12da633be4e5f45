MyType = "Job"
ClusterId = 1
ProcId = 0
Owner = "alice"
User = "alice@example.org"
JobStatus = 1
JobUniverse = 5
JobPrio = 0
RequestCpus = 1
RequestMemory = 1024
Requirements = true
Rank = TARGET.Colour == 2
Likes = 1
