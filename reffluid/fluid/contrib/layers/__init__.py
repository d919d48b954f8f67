"""`fluid.contrib.layers`: GRUs and LSTMs that are built from ordinary ops."""

from .rnn_impl import BasicGRUUnit, BasicLSTMUnit, basic_gru, basic_lstm

__all__ = ["BasicGRUUnit", "BasicLSTMUnit", "basic_gru", "basic_lstm"]
