command: train.py --lr 0.1
launcher: torchrun
gpus: 4
nodes: 2
conda: torch
time_limit: 10m
