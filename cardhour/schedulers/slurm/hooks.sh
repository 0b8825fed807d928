# shellcheck shell=bash disable=SC2034
# What the runtime asks of Slurm.

before_submitting() {
    # These would outrank the script's directives, and the cost worked out from them.
    unset SBATCH_{WAIT,CLUSTERS,ARRAY_INX,GRES,GPUS,GPUS_PER_NODE,GPUS_PER_TASK,EXCLUSIVE} SLURM_CLUSTERS
    unset SBATCH_{TIMELIMIT,PARTITION,QOS,JOB_NAME,OUTPUT,ERROR,INPUT,MEM_PER_NODE,MEM_PER_CPU,MEM_PER_GPU}
}

submit_held() { exec sbatch --parsable --hold ${slurm_cluster:+"--clusters=$slurm_cluster"} "$1"; }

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
