"""The loop over a workspace: ask, record, retrain, publish. Live projects and simulations both call it."""
