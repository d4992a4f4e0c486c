"""The RQ queues and the jobs that run on them."""
