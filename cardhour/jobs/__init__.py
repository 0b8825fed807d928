"""What a job is, what may be asked for, and how it moves from state to state."""
