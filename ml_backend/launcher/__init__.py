"""Starting the processes of an installation, and checking them."""
