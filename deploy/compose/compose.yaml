name: lci-dask

x-member: &member
  image: lci-dask
  pull_policy: never
  user: "${LCI_USER:?set LCI_USER to your uid:gid}"
  init: true
  read_only: true
  tmpfs: ["/tmp:exec"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - "${LCI_WORK:?set LCI_WORK to the folder of your jobs and runs}:/work"
    - "${LCI_KEY:?set LCI_KEY to the cluster's PEM file}:/tls/cluster.pem:ro"
  environment:
    DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
    DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /tls/cluster.pem
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /tls/cluster.pem
    DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /tls/cluster.pem
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /tls/cluster.pem

# No port is published: only these containers reach the scheduler.
services:
  scheduler:
    <<: *member
    command: dask scheduler --protocol tls --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0
    restart: unless-stopped
    healthcheck:
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/8786"]
      interval: 10s
      retries: 12

  worker:
    <<: *member
    command: dask worker tls://scheduler:8786 --nthreads 1 --no-dashboard --dashboard-address 127.0.0.1:0
    restart: unless-stopped
    depends_on:
      scheduler: {condition: service_healthy}
    deploy:
      replicas: 2

  lci-dask:
    <<: *member
    entrypoint: [lci-dask]
    profiles: [command]
