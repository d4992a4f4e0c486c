"""What a lead does: import, export, correct, erase, and see how things stand."""
