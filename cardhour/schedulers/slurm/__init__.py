"""Slurm, 20.02 and later."""
