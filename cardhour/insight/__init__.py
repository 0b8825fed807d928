"""Reading meaning out of a job's output: why it failed, how far it is, what its environment has."""
