# A router and two copies of a model, all in one rack. Each copy's two shards share a machine.
apiVersion: grove.io/v1alpha1
kind: PodCliqueSet
metadata:
  name: chat
spec:
  replicas: 1
  template:
    priorityClassName: serving
    cliqueStartupType: CliqueStartupTypeExplicit
    topologyConstraint:
      pack: {required: rack}
    cliques:
      - name: shard
        spec:
          replicas: 2
          podSpec:
            containers:
              - image: registry.example/model:1
                resources:
                  limits: {cpu: 8, memory: 64Gi, nvidia.com/gpu: 2}
      - name: router
        spec:
          startsAfter: [shard]
          podSpec:
            containers:
              - image: registry.example/router:1
                resources:
                  requests: {cpu: 500m, memory: 1Gi}
    podCliqueScalingGroups:
      - name: model
        cliqueNames: [shard]
        replicas: 2
        minAvailable: 2
        topologyConstraint:
          pack: {required: host}
