apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: lci
spec:
  job:
    spec:
      # Kubernetes' default would repeat a bad job for ever.
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: &pod-security
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      volumes: &volumes
        - name: work
          persistentVolumeClaim: {claimName: lci-work}
        - name: tls
          secret: {secretName: lci-tls, defaultMode: 288}  # octal 440: root, and the pod's group
        - name: tmp
          emptyDir: {}
      initContainers:
        - name: await-scheduler
          image: &image lci-dask:latest
          command: [timeout, "900", bash, -c, "until : < /dev/tcp/lci-scheduler/8786; do sleep 3; done"]
          securityContext: &container-security
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: driver
          image: *image
          # The address that the operator injects says tcp://, so it is not used.
          args: [lci-dask, run, /work/job.toml, --out, /work/run,
                 --scheduler, "tls://lci-scheduler:8786", --worker-timeout, "1800"]
          env: &tls
            - {name: DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION, value: "True"}
            - {name: DASK_DISTRIBUTED__COMM__TLS__CA_FILE, value: /tls/cluster.pem}
            - {name: DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT, value: /tls/cluster.pem}
            - {name: DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT, value: /tls/cluster.pem}
            - {name: DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT, value: /tls/cluster.pem}
          volumeMounts: &mounts
            - {name: work, mountPath: /work}
            - {name: tls, mountPath: /tls, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          securityContext: *container-security
          resources: &one-core
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
  cluster:
    spec:
      scheduler:
        spec:
          automountServiceAccountToken: false
          securityContext: *pod-security
          volumes: *volumes
          containers:
            - name: scheduler
              image: *image
              args: [dask, scheduler, --protocol, tls, --port, "8786",
                     --no-dashboard, --dashboard-address, "127.0.0.1:0"]
              ports:
                - {name: tcp-comm, containerPort: 8786, protocol: TCP}
              env: *tls
              volumeMounts: *mounts
              securityContext: *container-security
              resources: *one-core
        service:
          type: ClusterIP
          selector:
            dask.org/cluster-name: lci
            dask.org/component: scheduler
          ports:
            - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
      worker:
        replicas: 8
        spec:
          automountServiceAccountToken: false
          securityContext: *pod-security
          volumes: *volumes
          containers:
            - name: worker
              image: *image
              args: [dask, worker, "tls://lci-scheduler:8786", --name, $(DASK_WORKER_NAME),
                     --nthreads, "1", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
              env: *tls
              volumeMounts: *mounts
              securityContext: *container-security
              resources: *one-core
