"""Reading and writing image sets, one module a layout."""
