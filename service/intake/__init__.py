"""From a request to stored jobs: choose a cluster, draft each job, then admit them all or none."""
