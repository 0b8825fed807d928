#!/bin/bash
# Holds an allocation for a person, and leaves a script that enters its environment.
entry=$CARDHOUR_JOB_DIR/.cardhour/enter.sh
umask 077
{
    export -p | grep -vE '^declare -x (TERM|SHLVL|SSH_[A-Z_]*|SLURM_[A-Z_]*)='
    # shellcheck disable=SC2016
    printf 'cd %q\nexec "${SHELL:-/bin/bash}" -i\n' "$PWD"
} >"$entry.new" && mv "$entry.new" "$entry"
echo "The session is ready on ${HOSTNAME%%.*}."
exec sleep infinity
