"""`paddle.dataset`: places for your own readers. reffluid downloads nothing.

Assign to a function, as in `paddle.dataset.mnist.train = lambda: reader`, or put any object in
the place of a whole dataset.
"""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from ...alias import fluid_name
from ...core.errors import UnsupportedError
from . import common, image

_FUNCTIONS = {
    "cifar": "train10 test10 train100 test100 fetch",
    "conll05": "test get_dict get_embedding fetch",
    "flowers": "train test valid fetch",
    "imdb": "train test word_dict build_dict fetch",
    "imikolov": "train test build_dict fetch",
    "mnist": "train test fetch",
    "movielens": "train test get_movie_title_dict movie_categories movie_info user_info "
    "max_job_id max_movie_id max_user_id fetch",
    "mq2007": "train test fetch",
    "sentiment": "train test get_word_dict fetch",
    "uci_housing": "train test predict_reader fluid_model fetch",
    "voc2012": "train test val",
    "wmt14": "train test gen get_dict fetch",
    "wmt16": "train test validation get_dict fetch",
}
_CONSTANTS: dict[str, dict[str, Any]] = {
    "imikolov": {"DataType": type("DataType", (), {"NGRAM": 1, "SEQ": 2})},
    "movielens": {"age_table": [1, 18, 25, 35, 45, 50, 56]},
}

__all__ = ["common", "image"]
__all__ += list(_FUNCTIONS)


def _unsupplied(name: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: Any, **options: Any) -> NoReturn:
        raise UnsupportedError(
            f"{name} has no data: reffluid downloads nothing.",
            fix=f"before this line runs, assign a function of your own to {name}. For train and "
            "test, it returns a reader: a function that yields the samples.",
        )

    return refuse


def _dataset(name: str) -> ModuleType:
    module = ModuleType(f"{__name__}.{name}", "Assign your own functions to this module's.")
    for function in _FUNCTIONS[name].split():
        setattr(module, function, _unsupplied(f"paddle.dataset.{name}.{function}"))
    vars(module).update(_CONSTANTS.get(name, {}))
    return module


class _Datasets(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        """`import` and `from` statements must find a replaced dataset too."""
        super().__setattr__(name, value)
        if name in _FUNCTIONS:
            sys.modules[f"{__name__}.{name}"] = value
            if (alias := f"{fluid_name(__name__)}.{name}") in sys.modules:
                sys.modules[alias] = value


sys.modules[__name__].__class__ = _Datasets
for _name in _FUNCTIONS:
    setattr(sys.modules[__name__], _name, _dataset(_name))
