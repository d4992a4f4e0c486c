"""The siamese network: training and embedding. The only code that imports torch."""

import os

# Each training step maps its large tensors afresh. In huge pages, that takes far fewer page faults.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
