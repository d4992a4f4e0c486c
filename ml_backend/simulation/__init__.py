"""Experiments with a simulated annotator. The only code that sees hidden labels."""
