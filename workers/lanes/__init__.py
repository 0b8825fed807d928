"""The work of one login on one cluster, done by one worker at a time. `turn.py` is the way in."""
