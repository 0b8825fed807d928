#!/bin/bash
# One task of a pack. Its line in the pack's list makes its job's folder and starts that job.
# shellcheck disable=SC2154,SC2034  # identify_job sets index, and run.sh reads packed
# shellcheck source=/dev/null
source "$CARDHOUR_RUNTIME/hooks.sh"
identify_job
packed=1
eval "$(sed -n "${index}{p;q}" "$1" | base64 -d)"
echo "cardhour: task $index of $1 could not start" >&2
exit 1
