#!/usr/bin/env bash
# The report in headless Chromium, and its figures with a Japanese font.
set -euo pipefail
cd "$(dirname "$0")/../.."

if ! command -v chromium >/dev/null || [ -z "$(fc-list :lang=ja)" ]; then
    as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends chromium fontconfig fonts-noto-cjk
fi
.venv/bin/pytest -m browser
