"""The labelling screen and the instructions for annotators."""
