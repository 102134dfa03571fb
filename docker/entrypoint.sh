#!/bin/sh
# Starts sfg with the precompiled kernels that suit this CPU, which need not be the one that built the image.
set -eu

target=x86-64-v3
for flag in avx2 bmi1 bmi2 f16c fma movbe abm; do
    grep -qw "$flag" /proc/cpuinfo || target=generic
done
export NUMBA_CPU_NAME="${NUMBA_CPU_NAME:-$target}" NUMBA_CPU_FEATURES="${NUMBA_CPU_FEATURES:-}"

# Numba ignores a cache that it can't write to.
export NUMBA_CACHE_DIR=/tmp/kernels
cp -RT /opt/sfg/kernels "$NUMBA_CACHE_DIR"

exec sfg "$@"
