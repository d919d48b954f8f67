"""How each op lowers, one module per family. An op without a rule runs on the reference."""

from . import cells, dense, dynamic_rnn, elementwise, sequence, shaping, training, within_rows  # noqa: F401
