#!/usr/bin/env bash
# Start a one-node Slurm and an S3 server on loopback, and run the tests that need real processes.
# Needs root, apt-get and micromamba. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."
python="${PYTHON:-$PWD/.venv/bin/python}"
work="$(mktemp -d)"
started=()

finish() {
    local status=$?
    if ((status)); then tail -n 15 "$work"/*.log || true; fi
    if ((${#started[@]})); then
        # This reaches only the Slurm of this script, whose jobs would outlive its daemons.
        timeout 10 scancel --partition=test --signal=KILL --full 2>/dev/null || true
        kill -KILL "${started[@]}" 2>/dev/null || true
        wait "${started[@]}" 2>/dev/null || true
    fi
    rm -rf "$work"
}
trap finish EXIT

await() {
    for _ in {1..120}; do
        if "$@" >"$work/await.log" 2>&1; then return; fi
        sleep 1
    done
    echo "gave up waiting for: $*" >&2
    return 1
}

export DEBIAN_FRONTEND=noninteractive
apt-get -o DPkg::Lock::Timeout=120 update -qq
apt-get -o DPkg::Lock::Timeout=120 install -y -qq --no-install-recommends \
    slurmctld slurmd slurm-client >"$work/apt.log"
micromamba create -y -q -p "$work/seaweedfs" -c conda-forge seaweedfs >"$work/micromamba.log"

# Below the range that the kernel hands out, so that no connection takes one meanwhile.
read -r -a port < <("$python" - <<'PYTHON'
import contextlib, random, socket

free = []
for number in random.sample(range(10000, 30000), 100):
    with socket.socket() as probe, contextlib.suppress(OSError):
        probe.bind(("127.0.0.1", number))
        free.append(number)
print(*free[:10])
PYTHON
)

node="$(hostname -s)"
mkdir "$work/state" "$work/spool" "$work/objects"
export SLURM_CONF="$work/slurm.conf" LCI_TEST_SLURM=1
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=${port[0]}
SlurmdPort=${port[1]}
SlurmUser=root
AuthType=auth/none
CredType=cred/none
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
MessageTimeout=60
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
NodeName=$node NodeAddr=127.0.0.1 CPUs=4 RealMemory=16000
PartitionName=test Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF
/usr/sbin/slurmctld -D >"$work/slurmctld.log" 2>&1 &
started+=($!)
/usr/sbin/slurmd -D -N "$node" >"$work/slurmd.log" 2>&1 &
started+=($!)

unset AWS_PROFILE AWS_SESSION_TOKEN
export AWS_ACCESS_KEY_ID=dummy AWS_SECRET_ACCESS_KEY=dummy-secret AWS_DEFAULT_REGION=us-east-1
export AWS_ENDPOINT_URL="http://127.0.0.1:${port[8]}" AWS_EC2_METADATA_DISABLED=true
"$work/seaweedfs/bin/weed" server -dir="$work/objects" -ip=127.0.0.1 -ip.bind=127.0.0.1 \
    -master.port="${port[2]}" -master.port.grpc="${port[3]}" -master.telemetry=false \
    -master.volumeSizeLimitMB=64 -volume.max=32 -volume.minFreeSpace=0 \
    -volume.port="${port[4]}" -volume.port.grpc="${port[5]}" \
    -filer.port="${port[6]}" -filer.port.grpc="${port[7]}" -filer.localSocket="$work/filer.sock" \
    -s3 -s3.port="${port[8]}" -s3.port.grpc="${port[9]}" -s3.port.iceberg=0 \
    -s3.localSocket="$work/s3.sock" >"$work/weed.log" 2>&1 &
started+=($!)

await bash -c '[[ $(sinfo --noheader --format=%T) == idle ]]'
await "$python" -c 'import s3fs; s3 = s3fs.S3FileSystem(); s3.makedirs("exams", True); s3.pipe("exams/up", b"1")'

"$python" -m pytest -m services "$@"
