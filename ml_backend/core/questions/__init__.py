"""The one question, the ranking of its cards, and which faults are worth asking about."""
