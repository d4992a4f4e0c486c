"""The stores of a workspace: the database, the crop files, the model versions and their backups."""
