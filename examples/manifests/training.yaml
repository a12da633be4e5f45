# Two workers of four GPUs each. Kueue admits a JobSet whole, so they are a gang.
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata:
  name: training
  labels: {kueue.x-k8s.io/queue-name: default}
spec:
  replicatedJobs:
    - name: worker
      template:
        spec:
          parallelism: 2
          completions: 2
          template:
            spec:
              containers:
                - name: main
                  image: example.com/trainer
                  resources: {limits: {cpu: "16", memory: 64Gi, nvidia.com/gpu: "4"}}
