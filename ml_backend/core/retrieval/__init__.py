"""From a model's features to who looks like whom, and how good that is."""
