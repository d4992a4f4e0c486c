"""The backend as a label-studio-ml model, for PyPI's 1.0.9 and for 2.x."""
