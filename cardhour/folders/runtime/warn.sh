#!/bin/bash
# Sends a warning to those of a job's processes on this node that have asked for it: SIGNAL MARK.
# Any other would die of it. A process is the job's if it has the variable MARK.
# With a third argument `all`, every one of them gets the signal.
signal=$1 mark=$2 number=$(kill -l "$1")
LAUNCHERS=' srun mpirun mpiexec orted prte prted hydra_pmi_proxy blaunch torchrun pt_elastic apptainer singularity '
LAUNCHERS+='starter starter-suid appinit sinit nsys timeout pt_data_worker '
SHELLS=' bash sh dash zsh ksh '
FORKED_WITHOUT_EXEC=64 INT=2

in_mask() {  # FIELD PID NUMBER
    local mask
    mask=$(sed -n "s/^$1:\s*//p" "/proc/$2/status") && (((16#${mask: -8} >> ($3 - 1)) & 1))
}

catches() { in_mask SigCgt "$@"; }  # PID NUMBER

# Python catches INT unless that is ignored. It drops all its handlers as it exits, which may take seconds.
python_is_exiting() {  # PID
    ! catches "$1" "$INT" && ! in_mask SigIgn "$1" "$INT"
}

# Bash catches INT by itself, and with an EXIT trap it catches every fatal signal, VTALRM too, only to die after.
has_trap() {  # PID
    [[ $signal != INT ]] && ! catches "$1" "$(kill -l VTALRM)" && return
    grep -aqE "\btrap\b.*\b(SIG)?($signal|$number)\b" "/proc/$1/cmdline" "/proc/$1/fd/255"
}

wants_it() {  # PID
    local fields program name
    catches "$1" "$number" && read -r name <"/proc/$1/comm" && program=$(readlink "/proc/$1/exe") || return
    [[ $LAUNCHERS != *" $name "* ]] || return
    ! grep -aqE 'torch.distributed.(run|launch)|/torchrun[^[:print:]]|deepspeed.launcher' "/proc/$1/cmdline" || return
    # A data loader that was forked has inherited the handler of the program that it serves.
    read -r fields <"/proc/$1/stat" && read -r -a fields <<<"${fields##*) }"
    if ((fields[6] & FORKED_WITHOUT_EXEC)) && [[ $SHELLS != *" ${program##*/} "* ]]; then
        catches "${fields[1]}" "$number" && return 1
        [[ ${program##*/} == python* ]] && catches "$1" "$INT" && python_is_exiting "${fields[1]}" && return 1
        grep -qzxF "$mark" "/proc/${fields[1]}/environ" || return  # that has just ended
    fi
    [[ $SHELLS != *" ${program##*/} "* ]] || has_trap "$1"
}

exec 2>/dev/null
chosen=()
while IFS=/ read -r _ _ pid _; do
    if [[ ${3-} == all ]] || wants_it "$pid"; then chosen+=("$pid"); fi
done < <(grep -lzxF "$mark" /proc/[0-9]*/environ)
((${#chosen[@]} == 0)) || kill "-$signal" "${chosen[@]}"
exit 0
