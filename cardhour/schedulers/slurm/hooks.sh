# shellcheck shell=bash disable=SC2034
# What the runtime asks of Slurm.

# sbatch lets variables outrank directives. These would change what a job is or costs, even one that is silent.
before_submitting() {
    unset SBATCH_{WAIT,CLUSTERS,ARRAY_INX,EXCLUSIVE,JOB_NAME,OUTPUT,ERROR,INPUT,OPEN_MODE} SLURM_CLUSTERS
    unset SBATCH_{GRES,GPUS,GPUS_PER_NODE,GPUS_PER_TASK,GPUS_PER_SOCKET,TRES_PER_TASK,NTASKS_PER_GPU}
}

# Any other stays as the site's default, unless this script says otherwise.
drop_outranking_variables() {
    local line name
    [[ -n ${!SBATCH_*}${SLURM_HINT-} ]] || return 0
    while IFS= read -r line && [[ $line == '#'* ]]; do
        [[ $line == '#SBATCH --'* ]] || continue
        name=${line#*--} name=${name%%=*} name=${name//[-.]/_} name=${name^^}
        case $name in
            TIME) unset SBATCH_TIMELIMIT ;;
            MEM | MEM_PER_?PU) unset SBATCH_MEM_PER_{NODE,CPU,GPU} ;;
            CPUS_PER_*) unset SBATCH_CPUS_PER_{GPU,TASK} ;;
            REQUEUE | NO_REQUEUE) unset SBATCH_{,NO_}REQUEUE ;;
            SWITCHES) unset SBATCH_{REQ_SWITCH,WAIT4SWITCH} ;;
            BB) unset SBATCH_BURST_BUFFER ;;
            HINT) unset SBATCH_HINT SLURM_HINT ;;
            *) unset "SBATCH_$name" ;;
        esac
    done <"$1"
}

submit_held() {
    drop_outranking_variables "$1"
    exec sbatch --parsable --hold ${slurm_cluster:+"--clusters=$slurm_cluster"} "$1"
}

identify_job() {
    job_id=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID} task_id=$SLURM_JOB_ID index=${SLURM_ARRAY_TASK_ID-}
    terminal_sign=SLURM_JOB_ID=$SLURM_JOB_ID
}

leave_pack() {
    unset "${!SLURM_ARRAY_@}"
    export SLURM_SUBMIT_DIR=$1 SLURM_JOB_NAME=${CARDHOUR_JOB_NAME:-$CARDHOUR_JOB_ID}
}

first_host() { scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1; }

identify_rank() {
    export NODE_RANK=${NODE_RANK:-$SLURM_NODEID}
    rank=${SLURM_PROCID-} local_rank=${SLURM_LOCALID-}
}

sample_other_hosts() {
    # Before 22.05, even an overlapping step keeps its GPUs and memory from the job's own steps.
    local others=$((${SLURM_JOB_NUM_NODES:-1} - 1)) version
    ((others > 0)) || return 0
    version=$(srun --version) && version=${version##* } && ((${version%%.*} >= 22)) || return 0
    # Without --mem=0, it is refused for want of memory once one of those steps runs.
    exec srun --overlap --mem=0 --quiet --mpi=none --job-name=cardhour-gpus --nodes="$others" --ntasks="$others" \
        --ntasks-per-node=1 --exclude="$SLURMD_NODENAME" --export=ALL "$@"
}
