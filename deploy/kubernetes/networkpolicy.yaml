# Only the job's own pods may connect to them. Outgoing traffic stays open, for DNS and S3.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: lci
spec:
  podSelector:
    matchLabels:
      dask.org/cluster-name: lci
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              dask.org/cluster-name: lci
