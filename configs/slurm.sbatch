#!/usr/bin/env bash
# Trains a job on the nodes of a Slurm allocation, for as many allocations as it takes.
#
#   sbatch configs/slurm.sbatch configs/fashion_cnn_slurm.toml runs/fashion
#
# Options before the script's name override those below, and those after the run go to `edl train`.
#SBATCH --job-name=edl
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=2
#SBATCH --time=01:00:00
#SBATCH --requeue
#SBATCH --no-kill
#SBATCH --open-mode=append
job=${1:?"name a job file"}
run=${2:?"name the folder of the run"}

# Slurm kills all that is left once this script has ended, so it must outlive SIGTERM while edl
# writes its checkpoint.
ended_by_slurm=false
trap 'ended_by_slurm=true' TERM

# No srun here: edl starts its own steps. With --resume a requeued job goes on where it stopped.
edl train "$job" --run-dir "$run" --resume "${@:3}"
status=$?

# edl stops by itself shortly before the time limit, with the status of SIGTERM.
if [[ $status -eq 143 ]]; then
  # One task of an array has the array's own number, which would requeue all of them.
  id=$SLURM_JOB_ID
  [[ -z $SLURM_ARRAY_TASK_ID ]] || id=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
  for _ in {1..20}; do # The controller may be too busy to answer.
    if [[ $ended_by_slurm == true ]] || scontrol requeue "$id"; then break; fi
    sleep 1
  done
fi
exit "$status"
