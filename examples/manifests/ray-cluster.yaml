# A Ray cluster with one GPU worker, which can grow to four.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: ray
spec:
  enableInTreeAutoscaling: true
  headGroupSpec:
    template:
      spec:
        containers:
          - {name: head, image: rayproject/ray, resources: {limits: {cpu: "2", memory: 4Gi}}}
  workerGroupSpecs:
    - groupName: gpu
      minReplicas: 1
      maxReplicas: 4
      template:
        spec:
          containers:
            - name: worker
              image: rayproject/ray
              resources: {limits: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "4"}}
