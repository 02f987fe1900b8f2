#!/usr/bin/env bash
# Builds the wheel of a release into target/wheels. Zig links it against glibc 2.17, so that old clusters can run it.
set -euo pipefail
cd "$(dirname "$0")/.."

tools=target/wheel-tools
python3 -m venv "$tools"
"$tools/bin/pip" install --quiet --disable-pip-version-check 'maturin[zig]>=1.17,<2'
export PATH="$PWD/$tools/bin:$PATH" MATURIN_NO_MISSING_BUILD_BACKEND_WARNING=1
maturin build --release --zig --compatibility manylinux2014 --out target/wheels
