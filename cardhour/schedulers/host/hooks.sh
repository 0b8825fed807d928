# shellcheck shell=bash disable=SC2034
# What the runtime asks of a plain host.

before_submitting() { :; }

submit_held() { exec bash "$CARDHOUR_RUNTIME/queue.sh" submit "$1" "$2"; }

identify_job() {
    job_id=$CARDHOUR_HOST_JOB task_id=$CARDHOUR_HOST_JOB index=$CARDHOUR_HOST_INDEX
    terminal_sign=CARDHOUR_HOST_TASK=$CARDHOUR_HOST_TASK
}

leave_pack() { :; }

submitted_from() { :; }

first_host() { echo 127.0.0.1; }

seconds_left() { false; }

allow_lasting_step() { :; }

count_hosts() { echo 1; }

identify_rank() { :; }

each_host() { NODE_RANK=0 "$@"; }

gpus_on_host() { echo "$CARDHOUR_GPUS"; }

sample_other_hosts() { :; }

on_other_hosts() { :; }

run_in_job() { exec "${@:4}"; }
