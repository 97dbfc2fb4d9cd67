#!/usr/bin/env bash
# usage: demo.sh CUVEE PROGRAM [ARGS...]
# Runs a program on the machine's AMD GPU or, if it has none, on the simulator.
set -euo pipefail
cuvee=$1
shift

has_amd_gpu() {
  [[ -e /dev/kfd ]] && grep -qs '^simd_count [1-9]' /sys/devices/virtual/kfd/kfd/topology/nodes/*/properties
}

if [[ -n ${CUVEE_SIM:-} ]]; then
  echo "CUVEE_SIM is set, so the demo runs on a simulated $CUVEE_SIM."
elif ! has_amd_gpu; then
  export CUVEE_SIM=gfx1100
  echo "This machine has no AMD GPU, so the demo runs on a simulated $CUVEE_SIM, which is far slower than a card."
elif ! "$cuvee" run -- "$@"; then
  echo "The demo failed on this machine's GPU. To see it on the simulator: CUVEE_SIM=gfx1100 ./dev demo" >&2
  exit 1
else
  exit 0
fi
exec "$cuvee" run -- "$@"
