command: python train.py --epochs $((CARDHOUR_TASK * 5))
array: 1-2
gpus: 1
conda: torch
time_limit: 10m
