"""The predictor: a saved inference model with a scope of its own. `fluid.core` offers it."""

from collections.abc import Mapping, Sequence

from ..core.errors import FeedError, FetchError, ProgramError
from ..core.places import CPUPlace, CUDAPlace, Place
from ..core.scope import Scope, Tensor
from ..formats import programs
from ..formats.programs import SavedProgram
from ._predictor_config import AnalysisConfig, NativeConfig
from ._predictor_tensors import PaddleBuf, PaddleDType, PaddleTensor, ZeroCopyTensor
from .executor import Executor

__all__ = [
    "AnalysisConfig",
    "NativeConfig",
    "PaddleBuf",
    "PaddleDType",
    "PaddlePredictor",
    "PaddleTensor",
    "ZeroCopyTensor",
    "create_paddle_predictor",
]


def create_paddle_predictor(config: AnalysisConfig | NativeConfig) -> "PaddlePredictor":
    """Load the model that `config` names. The global scope is left alone."""
    if not isinstance(config, AnalysisConfig | NativeConfig):
        raise ProgramError(
            f"a predictor is made from a config, not from a {type(config).__name__}.",
            fix="pass AnalysisConfig(model_dir).",
        )
    model, scope = config._read_model(), Scope()
    for name, value in model.values.items():
        scope.commit(name, value)
    for variable in model.program.list_vars():
        variable.need_check_feed = False  # Fluid's predictor does not hold feeds to their shapes
    native = config.to_native_config() if isinstance(config, AnalysisConfig) else config
    place = CUDAPlace(native.device) if native.use_gpu else CPUPlace()
    return PaddlePredictor(model.program, scope, native.specify_input_name, place)


class PaddlePredictor:
    def __init__(
        self, program: SavedProgram, scope: Scope, inputs_by_name: bool, place: Place
    ) -> None:
        self._program, self._scope, self._inputs_by_name = program, scope, inputs_by_name
        self._executor = Executor(place)
        self._inputs = {name: ZeroCopyTensor(name) for name in program.feed_names}
        self._outputs = {name: ZeroCopyTensor(name) for name in program.fetch_names}

    def run(self, inputs: Sequence[PaddleTensor]) -> list[PaddleTensor]:
        """Take a tensor per feed, in the order of `get_input_names`, and give one per fetch."""
        names = self.get_input_names()
        if not isinstance(inputs, Sequence) or not all(isinstance(t, PaddleTensor) for t in inputs):
            raise FeedError(
                "a predictor runs on a list of PaddleTensors.",
                fix="pass [PaddleTensor(array)], with one entry for each feed.",
            )
        given = [tensor.name for tensor in inputs]
        if len(given) != len(names) or (self._inputs_by_name and set(given) != set(names)):
            raise FeedError(
                f"the model's feeds are {names}, but it got {len(given)} tensors, named {given}.",
                fix="pass one tensor for each feed.",
            )
        pairs = zip(given if self._inputs_by_name else names, inputs, strict=True)
        fetched = self._run({name: tensor._as_feed(name) for name, tensor in pairs})
        return list(map(PaddleTensor._fetched, self.get_output_names(), fetched))

    def zero_copy_run(self) -> bool:
        """Run on what the input tensors hold, and leave the results in the output tensors."""
        fetched = self._run({name: handle._as_feed() for name, handle in self._inputs.items()})
        for name, tensor in zip(self.get_output_names(), fetched, strict=True):
            self._outputs[name]._receive(tensor)
        return True

    def get_input_names(self) -> list[str]:
        return list(self._program.feed_names)

    def get_output_names(self) -> list[str]:
        return list(self._program.fetch_names)

    def get_input_tensor(self, name: str) -> ZeroCopyTensor:
        if name not in self._inputs:
            raise FeedError(f"the model has no feed {name}.", fix=f"use one of {[*self._inputs]}.")
        return self._inputs[name]

    def get_output_tensor(self, name: str) -> ZeroCopyTensor:
        if name not in self._outputs:
            raise FetchError(
                f"the model has no fetch {name}.", fix=f"use one of {[*self._outputs]}."
            )
        return self._outputs[name]

    def get_input_tensor_shape(self) -> dict[str, list[int]]:
        top = self._program.global_block()
        return {name: list(top.var(name).shape) for name in self._inputs}

    def get_serialized_program(self) -> bytes:
        return programs.encode(self._program, self.get_input_names(), self.get_output_names())

    def clone(self) -> "PaddlePredictor":
        """A predictor for another thread: the same parameters, with its own inputs and outputs."""
        place = self._executor.place
        return PaddlePredictor(self._program, self._scope, self._inputs_by_name, place)

    def _run(self, feed: Mapping[str, Tensor]) -> list[Tensor]:
        fetches = self.get_output_names()
        fetched = self._executor.run(
            self._program, feed, fetches, scope=self._scope, return_numpy=False
        )
        for name, result in zip(fetches, fetched, strict=True):
            if not isinstance(result, Tensor):
                raise FetchError(
                    f"{name} is a tensor array, which a predictor cannot give.",
                    fix="run the model with load_inference_model and an Executor.",
                )
        return fetched
