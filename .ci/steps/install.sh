#!/usr/bin/env bash
# The package as users get it: from a wheel and from a git URL, each in a new environment.
set -euo pipefail
cd "$(dirname "$0")/../.."

scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
uv="$PWD/.venv/bin/uv"
python="$(.venv/bin/python -c 'import os, sys; print(os.path.realpath(sys.executable))')"

# A repository of the working tree, so that both installs hold what the other steps tested.
mkdir "$scratch/source"
cp -r .gitignore pyproject.toml README.md lci_dask "$scratch/source"
cp jobs/lsat7.csv jobs/paper.toml "$scratch"
cd "$scratch"
git -C source init -q
git -C source add .
git -C source -c user.name=ci -c user.email=ci@example.org commit -qm source

unset PYTHONPATH
export UV_NATIVE_TLS=1 UV_PYTHON_DOWNLOADS=never
"$uv" build -q --python "$python" --wheel --out-dir dist source

try() {
    local name="$1" package="$2"
    "$uv" venv -q --python "$python" "$name"
    "$uv" pip install -q --python "$name" "$package"
    "$name/bin/lci-dask" analyze lsat7.csv --out "$name/analysis" >"$name/printed"
    "$name/bin/lci-dask" run paper.toml --out "$name/study" --workers 1 \
        --set replicates=2 --set 'replicates_by_case={g=1}' >>"$name/printed"
    grep -q 'most suspect of 10 pairs' "$name/printed"
    [ "$(grep -c '^Case (.*replicates\?$' "$name/printed")" = 7 ]
    test -s "$name/analysis/report.html"
    test -s "$name/study/report.html"
    echo "Installed from $name: the analysis and the study ran."
}

# Side by side, since each spends most of its time compiling on one core.
try wheel dist/*.whl &
first=$!
try git "git+file://$scratch/source" &
second=$!
status=0
wait "$first" || status=$?
wait "$second" || status=$?
exit "$status"
