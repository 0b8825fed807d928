# shellcheck shell=bash
# Reads what jobs have newly written that may hold metrics, thinned here so that little has to travel.
# It works in the `jobs` folder. For each file that has grown it prints `NUMBER LINE` for the lines that it keeps,
# in any order, and then `read JOB SOURCE OFFSET`, the offset to go on from. Each job ends with `done JOB`.

# Lines that differ only in their numbers are of one shape. Each shape is thinned by itself, so that a value
# that is printed once an epoch is not lost among those of each step. A line's end is kept, where a bar has them.
# awk cannot seek, so a large file takes processes of its own. A small one takes none.
# shellcheck disable=SC2016
THIN='
function take(line,    shape, at) {
    if (line !~ /([:=]|\357\274\232|[Ll]oss|[Aa]cc[^ ]*|[Ee]poch[^ ]*|[Ss]tep) *[["\047]? *(tensor.|np.float...)?[-+]?([0-9.]|[Nn]a[Nn]|[Ii]nf)/) return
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
function take_text(text,    parts, count, at, end) {
    count = split(text "\r", parts, "\r")
    for (at = 1; at < count; at++) {
        end = position + length(parts[at]) + 1
        if (position >= size || (end > size && !ended)) return 0
        if (position >= from) take(parts[at])
        position = end
    }
    return 1
}
function take_file(file,    text, command) {
    if (size <= SMALL_BYTES) {
        position = 0; work += size
        while ((getline text < file) > 0 && take_text(text)) continue
        close(file)
        return
    }
    position = from; work += size - from + SMALL_BYTES
    command = sprintf("tail -c +%.0f %s | head -c %.0f | tr \"\\r\\0\" \"\\n \"", from + 1, file, size - from)
    while ((command | getline text) > 0) take_text(text)
    close(command)
}
function send(line) { print line; sent += length(line) }
function send_kept(    shape, step, at) {
    for (shape in seen) {
        step = 1 + int(held[shape] * shapes / 2000)
        for (at = 0; at < held[shape]; at += step) send(kept[shape, at])
        if (at - step != held[shape] - 1 || kept[shape, at - step] != last[shape]) send(last[shape])
    }
    if (shapes == 300) for (at in recent) send(recent[at])
    lines = shapes = 0
    split("", seen); split("", held); split("", kept); split("", last); split("", stride); split("", recent)
}
BEGIN { SMALL_BYTES = 2 ^ 18; MOST_BYTES = 2 ^ 28; MOST_WORK = 2 ^ 26 }
$1 == "done" { print; if (sent > most || work > MOST_WORK) exit; next }
{
    from = $4 + 0; size = $5 + 0; ended = $6 + 0
    if (from > size) from = 0
    if (size - from > MOST_BYTES) from = size - MOST_BYTES
    take_file($3)
    send_kept()
    if (position < from) position = from
    printf "read %s %s %.0f\n", $1, $2, (position < size ? position : size)
}'

# Prints `JOB SOURCE FILE OFFSET SIZE ENDED` for each file that has grown, and `done JOB`.
list_growth() {
    local jobs job id ended suffix name size file names
    local -A sizes offsets
    mapfile -t jobs
    while read -r size file; do sizes[$file]=$size; done < <(
        for job in "${jobs[@]}"; do
            printf '%s\n' "${job%% *}"/.cardhour/{metrics,stdout,stderr}"${job##* }"
        done | xargs stat -Lc '%s %n' 2>/dev/null
    )
    while read -r id ended 'offsets[metrics]' 'offsets[stdout]' 'offsets[stderr]' suffix; do
        names=(stderr stdout)
        [[ ! $id/.cardhour/stderr$suffix -ef $id/.cardhour/stdout$suffix ]] || names=(stdout)
        [[ ! -s $id/.cardhour/metrics$suffix ]] || names=(metrics)
        for name in "${names[@]}"; do
            file=$id/.cardhour/$name$suffix
            size=${sizes[$file]:-0}
            [[ -f $file && $size != 0 && $size != "${offsets[$name]}" ]] || continue
            echo "$id $name $file ${offsets[$name]} $size $ended"
        done
        echo "done $id"
    done < <(printf '%s\n' "${jobs[@]}")
}

# The input has a line for each job: ID ENDED METRICS_OFFSET STDOUT_OFFSET STDERR_OFFSET [.TASK].
collect() {  # MOST_BYTES_TO_SEND
    export LC_ALL=C
    list_growth | awk -v most="$1" "$THIN"
}
