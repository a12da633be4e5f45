# The A100s are in the east, and the T4s in the west.
[ Name = "slot1@node1"; Cpus = 4; Memory = 8192; Requirements = true; Model = "A100"; Site = "east" ]
[ Name = "slot1@node2"; Cpus = 4; Memory = 8192; Requirements = true; Model = "A100"; Site = "east" ]
[ Name = "slot1@node3"; Cpus = 4; Memory = 8192; Requirements = true; Model = "T4"; Site = "west" ]
[ Name = "slot1@node4"; Cpus = 4; Memory = 8192; Requirements = true; Model = "T4"; Site = "west" ]
[ Name = "slot1@node5"; Cpus = 4; Memory = 8192; Requirements = true; Model = "T4"; Site = "west" ]
