command: python train.py --epochs 3
profile: nsys
gpus: 1
conda: torch
time_limit: 10m
