command: python train.py
container: ~/images/pytorch.sif
gpus: 1
time_limit: 10m
