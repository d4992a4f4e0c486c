"""The running backend: the web app, the RQ jobs, and the launcher of `reid up`."""
