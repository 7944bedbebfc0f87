"""Item response models and their estimation."""
