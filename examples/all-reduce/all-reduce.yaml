# Four ranks that add up their numbers, step after step. Nothing here is particular to negotiator.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: all-reduce
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: OnFailure
      template: &rank
        spec:
          containers:
            - name: pytorch
              image: pytorch/pytorch
              command: [python3, all_reduce.py]
              resources:
                requests: {cpu: 1, memory: 512Mi}
    Worker:
      replicas: 3
      restartPolicy: OnFailure
      template: *rank
