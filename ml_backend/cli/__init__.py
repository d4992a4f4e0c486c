"""The `reid` command. Each command imports what it needs itself, so that the others start quickly."""
