"""The lead's dashboard, the gallery that annotators search, and the audit's picture report."""
