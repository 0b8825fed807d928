command: python train.py
queue: wzhdtest
gpus: 1
modules: [compiler/dtk/21.04]
conda: torch
time_limit: 10m
