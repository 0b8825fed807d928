command: python train.py --lr 0.1
gpus: 1
conda: torch
time_limit: 10m
