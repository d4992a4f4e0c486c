"""Facts, and the identities that follow from them."""
