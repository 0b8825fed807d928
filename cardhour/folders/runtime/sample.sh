#!/bin/bash
# Samples this job's cards on this host: SECONDS [VARIABLE=VALUE that marks an attached terminal].
# gpus.HOST gains `time card percent megabytes` lines; use.HOST holds `time mean-percent last-busy`.
BUSY_PERCENT=5
HOSTNAME=$(uname -n)  # the inherited one may be another host's
name=${HOSTNAME%%.*}${CARDHOUR_TASK:+.$CARDHOUR_TASK}
own=$CARDHOUR_JOB_DIR/.cardhour
cards=${CUDA_VISIBLE_DEVICES-${HIP_VISIBLE_DEVICES-${ROCR_VISIBLE_DEVICES-all}}}
tool=$(command -v nvidia-smi hy-smi rocm-smi | head -n 1)
[[ -n $tool || -n ${2-} ]] || exit 0

all_cards() {  # index, name, percent, megabytes
    if [[ $tool == *nvidia-smi ]]; then
        timeout 20 "$tool" --query-gpu=index,uuid,utilization.gpu,memory.used --format=csv,noheader,nounits | tr -d ,
    elif [[ -n $tool ]]; then
        timeout 20 "$tool" --showuse --showmeminfo vram | awk -F'[][]' '
            { n = split($0, words, " ") }
            /use \(%\)/ && !/[Mm]emory/ { use[$2] = words[n] }
            /Used Memory/ { memory[$2] = /\(B\)/ ? words[n] / 1048576 : words[n] }
            END { for (card in use) print card, card, use[card], memory[card] + 0 }'
    fi
}

attached() {
    local file fields
    while IFS= read -r file; do
        read -r fields <"${file%environ}stat" && read -r -a fields <<<"${fields##*) }" && ((fields[4])) && return
    done < <(grep -lzxF "$1" /proc/[0-9]*/environ)
    return 1
}

trap 'kill $!; exit' TERM
printf -v busy '%(%s)T' -1
while :; do
    printf -v now '%(%s)T' -1
    count=0 total=0 lines=''
    while read -r index uuid percent memory; do
        [[ $cards == all || ,$cards, == *,"$index",* || ,$cards, == *,"$uuid",* ]] || continue
        percent=${percent%.*}
        [[ $percent =~ ^[0-9]+$ ]] || continue  # [N/A], as on MIG: unknown, not idle
        lines+="$now $index $percent ${memory%.*}"$'\n'
        count=$((count + 1)) total=$((total + percent))
        ((percent >= BUSY_PERCENT)) && busy=$now
    done < <(all_cards)
    [[ -n ${2-} ]] && attached "$2" && busy=$now
    printf %s "$lines" >>"$own/gpus.$name"
    if ((count)) || [[ -n ${2-} && $CARDHOUR_GPUS == 0 ]]; then
        echo "$now $((count ? total / count : 0)) $busy" >"$own/use.$name"
    else
        busy=$now
        rm -f "$own/use.$name"
    fi
    sleep "$1" &
    wait $!
done
