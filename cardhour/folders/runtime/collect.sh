# shellcheck shell=bash
# Reads what jobs have newly written that may hold metrics, thinned here so that little has to travel.
# It works in the `jobs` folder. For each file that has grown it prints `JOB NAME BASE64`, and then `JOB done`.
# Unpacked, that is the lines, and last the offset to go on from.
MOST_BYTES=$((256 << 20))  # of one file in one go

# Lines that differ only in their numbers are of one shape. Each shape is thinned by itself, so that a value
# that is printed once an epoch is not lost among those of each step. A line's end is kept, where a bar has them.
# shellcheck disable=SC2016
THIN='
function take(line,    shape, count, at) {
    if (line !~ /([:=]|\357\274\232|[Ll]oss|[Ee]poch[^ ]*|[Ss]tep) *[["\047]? *(tensor.|np.float...)?[-+]?([0-9.]|[Nn]a[Nn]|[Ii]nf)/) return
    if (length(line) > 4000) line = substr(line, length(line) - 3999)
    line = ++lines " " line
    recent[lines % 50] = line
    shape = line; gsub(/[^A-Za-z_\344-\351]+/, "", shape)
    if (!(shape in seen)) { if (shapes == 300) return; shapes++; stride[shape] = 1 }
    last[shape] = line
    if (seen[shape]++ % stride[shape]) return
    kept[shape, held[shape]++] = line
    if (held[shape] < 400) return
    for (at = 0; at < 200; at++) kept[shape, at] = kept[shape, 2 * at]
    held[shape] = 200; stride[shape] *= 2
}
NR > 1 { take(before) }
{ before = $0 }
END {
    if (ended) take(before)
    for (shape in seen) {
        step = 1 + int(held[shape] * shapes / 2000)
        for (at = 0; at < held[shape]; at += step) print kept[shape, at]
        print last[shape]
    }
    if (shapes == 300) for (at in recent) print recent[at]
    printf "%d %.0f\n", lines + 1, size - (ended ? 0 : length(before))
}'

read_growth() {  # FILE OFFSET SIZE ENDED
    local from=$2
    ((from <= $3)) || from=0
    (($3 - from <= MOST_BYTES)) || from=$(($3 - MOST_BYTES))
    { tail -c "+$((from + 1))" "$1" | head -c "$(($3 - from))" && echo; } | tr '\r\0' '\n ' |
        awk -v size="$3" -v ended="$4" "$THIN" | sort -nu | gzip -1 | base64 -w 0
}

# The input has a line for each job: ID ENDED METRICS_OFFSET STDOUT_OFFSET STDERR_OFFSET [.TASK].
collect() {  # MOST_BYTES_TO_SEND
    local jobs job id ended suffix name size file packed sent=0 names
    local -A sizes offsets
    export LC_ALL=C
    mapfile -t jobs
    while read -r size file; do sizes[$file]=$size; done < <(
        for job in "${jobs[@]}"; do
            read -r id _ _ _ _ suffix <<<"$job"
            printf '%s\n' "$id"/.cardhour/{metrics,stdout,stderr}"$suffix"
        done | xargs stat -Lc '%s %n' 2>/dev/null
    )
    for job in "${jobs[@]}"; do
        read -r id ended 'offsets[metrics]' 'offsets[stdout]' 'offsets[stderr]' suffix <<<"$job"
        names=(stderr stdout)
        [[ ! $id/.cardhour/stderr$suffix -ef $id/.cardhour/stdout$suffix ]] || names=(stdout)
        [[ ! -s $id/.cardhour/metrics$suffix ]] || names=(metrics)
        for name in "${names[@]}"; do
            file=$id/.cardhour/$name$suffix
            size=${sizes[$file]:-0}
            [[ -f $file && $size != 0 && $size != "${offsets[$name]}" ]] || continue
            packed=$(read_growth "$file" "${offsets[$name]}" "$size" "$ended")
            sent=$((sent + ${#packed}))
            echo "$id $name $packed"
        done
        echo "$id done"
        ((sent < $1 && SECONDS < 5)) || return 0
    done
}
