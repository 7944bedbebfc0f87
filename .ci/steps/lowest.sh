#!/usr/bin/env bash
# The tests, with the lowest version that pyproject.toml allows of each dependency.
set -euo pipefail
cd "$(dirname "$0")/../.."

scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
.venv/bin/python -m venv --without-pip "$scratch/env"
UV_NATIVE_TLS=1 .venv/bin/uv pip install -q --compile-bytecode --python "$scratch/env" \
    --resolution lowest-direct -e '.[s3,slurm,test]'
NUMBA_CACHE_DIR="$scratch/kernels" "$scratch/env/bin/pytest" -q --disable-warnings
