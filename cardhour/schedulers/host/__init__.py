"""One Linux machine with no scheduler. `queue.sh` keeps its queue there, with no daemon."""
