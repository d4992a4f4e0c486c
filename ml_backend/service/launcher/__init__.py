"""`reid up`: every process of a one-machine installation, started and stopped together."""
