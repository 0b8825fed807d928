name: learning rates
template:
  name: "lr {{lr}}"
  command: python train.py --lr {{lr}}
  gpus: 1
  conda: torch
  time_limit: 10m
matrix:
  lr: [0.1, 1e-2]
