"""Evidence augmentation: training examples whose labels depend on their facts or passages.

In ordinary data the context nearly always determines the label, so a model learns to ignore its
evidence. Here real sentences get true, irrelevant and misleading evidence, and synthetic sentences
get labels that follow their evidence. The setting `listen` is the ratio of synthetic to real sentences.
"""
