# A small cluster, as `kubectl get nodes,pods,priorityclasses -A -o yaml` prints it, less the fields that we skip.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: gpu-1, labels: {kubernetes.io/hostname: gpu-1}}
    status: {allocatable: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4", pods: "110"}}
  - apiVersion: v1
    kind: Node
    metadata: {name: gpu-2, labels: {kubernetes.io/hostname: gpu-2}}
    status: {allocatable: {cpu: "32", memory: 256Gi, nvidia.com/gpu: "4", pods: "110"}}
  - apiVersion: v1
    kind: Pod
    metadata: {name: notebook, namespace: research}
    spec:
      nodeName: gpu-1
      containers:
        - {name: main, resources: {limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}}}
    status: {phase: Running}
