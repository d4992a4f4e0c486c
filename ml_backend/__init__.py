"""Person re-identification by active learning, as a Label Studio ML backend."""
