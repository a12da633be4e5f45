# Three GPU machines in two racks.
apiVersion: v1
kind: Node
metadata:
  name: east-1
  labels: {example.com/aisle: east}
status:
  allocatable: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 4}
---
apiVersion: v1
kind: Node
metadata:
  name: west-1
  labels: {example.com/aisle: west}
status:
  allocatable: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 4}
---
apiVersion: v1
kind: Node
metadata:
  name: west-2
  labels: {example.com/aisle: west}
status:
  allocatable: {cpu: 32, memory: 256Gi, nvidia.com/gpu: 4}
