"""Getting onto a cluster what jobs need there before they can be submitted: code, and environments."""
