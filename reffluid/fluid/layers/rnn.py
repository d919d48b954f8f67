"""Fluid's module path for cells, decoders and recurrent layers.

The attribute `layers.rnn` is the function of that name, so reach this module by importing from it.
"""

from .decode_helpers import (
    DecodeHelper,
    GreedyEmbeddingHelper,
    SampleEmbeddingHelper,
    TrainingHelper,
)
from .decoders import BasicDecoder, BeamSearchDecoder, Decoder, dynamic_decode
from .decoding import beam_search, beam_search_decode
from .recurrent import dynamic_gru, dynamic_lstm, dynamic_lstmp, gru_unit, lstm, lstm_unit
from .rnn_cells import GRUCell, LSTMCell, RNNCell, rnn

__all__ = [
    "BasicDecoder",
    "BeamSearchDecoder",
    "DecodeHelper",
    "Decoder",
    "GRUCell",
    "GreedyEmbeddingHelper",
    "LSTMCell",
    "RNNCell",
    "SampleEmbeddingHelper",
    "TrainingHelper",
    "beam_search",
    "beam_search_decode",
    "dynamic_decode",
    "dynamic_gru",
    "dynamic_lstm",
    "dynamic_lstmp",
    "gru_unit",
    "lstm",
    "lstm_unit",
    "rnn",
]
