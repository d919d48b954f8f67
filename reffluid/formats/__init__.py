"""Fluid's files: tensor records, programs and checkpoints. Nothing here touches a scope."""
