"""All that knows Label Studio: its API, its tasks and annotations, and keeping in step with it."""
