"""The web process: Label Studio's calls, the pictures and the dashboard."""
