"""The `label-studio` command with safer SQLite settings. This file runs in that server's own environment."""

import sys
from importlib import import_module

if __name__ == "__main__":
    server = import_module("label_studio.server")
    sys.path.insert(0, server.LS_PATH)
    # By default a write that meets another fails at once, and the annotator's Submit fails with it.
    import_module("core.settings.base").DATABASES_ALL["sqlite"]["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode = WAL",
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
    }
    server.main()
