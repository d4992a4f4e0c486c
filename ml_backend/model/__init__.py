"""The siamese network: training and embedding. The only code that imports torch."""
