"""A workspace on disk: the database, the crop files and the model versions."""
