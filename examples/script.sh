#!/bin/bash
#SBATCH --job-name=hello
#SBATCH --gres=gpu:1
#SBATCH --time=00:05:00
echo "hello from $HOSTNAME, with GPU $CUDA_VISIBLE_DEVICES"
