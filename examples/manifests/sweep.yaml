# Four runs, two at a time. With `submit --run-on-host` each writes sweep.CLUSTER.PROC.out.
apiVersion: batch/v1
kind: Job
metadata:
  name: sweep
spec:
  completions: 4
  parallelism: 2
  completionMode: Indexed
  template:
    spec:
      containers:
        - image: busybox
          command: [sh, -c, "echo run $JOB_COMPLETION_INDEX"]
          resources:
            requests: {cpu: 250m, memory: 64Mi}
