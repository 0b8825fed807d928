#!/bin/sh
# ssh runs this with a prompt. It goes to the worker, and the answer comes back, through pipes.
[ "${SSH_ASKPASS_PROMPT-}" = none ] && exit 0  # only a notice, as to touch a hardware key
printf '%s\0' "$1" >"$CARDHOUR_PIPES/prompts"
exec head -n 1 "$CARDHOUR_PIPES/answers"
