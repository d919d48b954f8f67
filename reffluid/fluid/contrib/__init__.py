"""`fluid.contrib`: the parts of it that real models use."""

from . import layers
from .layers import BasicGRUUnit, BasicLSTMUnit, basic_gru, basic_lstm
from .memory_usage_calc import memory_usage

__all__ = ["BasicGRUUnit", "BasicLSTMUnit", "basic_gru", "basic_lstm", "layers", "memory_usage"]
