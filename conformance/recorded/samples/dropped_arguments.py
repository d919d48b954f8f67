"""Arguments that Fluid's layers drop or fail on. Fluid is given their meaning in other words."""

from typing import Any

from ..kit import IN_FLUID, L, Maker, Outputs, Variable, fluid, sample

EXCUSED = {"auc.curve": "nothing in Fluid computes another curve"}


def _tell_fluid(**attrs: Any) -> None:
    """Set on the latest op what Fluid's layer leaves out."""
    for name, value in attrs.items() if IN_FLUID else ():
        fluid.default_main_program().current_block().ops[-1]._set_attr(name, value)


def _result(x: Variable, name: str) -> Variable:
    return L.assign(x, L.create_tensor(x.dtype, name))


@sample
def swish(m: Maker) -> Outputs:
    out = L.swish(m.floats(6, low=-2, high=2), 1.7)
    _tell_fluid(beta=1.7)
    return out


@sample
def gru_unit(m: Maker) -> Outputs:
    x, h = m.floats(2, 6), m.floats(2, 2)
    out = L.gru_unit(x, h, 6, activation="relu", gate_activation="tanh")[0]
    _tell_fluid(activation=3, gate_activation=2)
    return out


@sample
def uniform_doubles(m: Maker) -> Outputs:
    out = L.uniform_random([3], "float64", seed=1)
    _tell_fluid(dtype=fluid.core.VarDesc.VarType.FP64)
    return out


@sample(fluid_wrong={"names": "Fluid's layers are called without the argument"})
def refused_by_fluids_layers(m: Maker) -> Outputs:
    x = m.floats(2, 3)
    total, full = L.create_tensor(m.dtype, "total"), L.create_tensor("int32", "full")
    if IN_FLUID:
        L.assign(L.logsumexp(x, 1), total)
        L.assign(L.full([2], 3, dtype="int32"), full)
    else:
        L.logsumexp(x, 1, out=total)
        L.full([2], 3, out=full, dtype="int32")
    dtype = "float32" if IN_FLUID else "float64"
    normal = L.gaussian_random_batch_size_like(x, [-1, 2], seed=3, dtype=dtype)
    _tell_fluid(dtype=fluid.core.VarDesc.VarType.FP64)
    normal.desc.set_dtype(fluid.core.VarDesc.VarType.FP64)
    return total, full, normal


@sample(fluid_wrong={"names": "Fluid's layer raises, so its op stands in"})
def hash_layer(m: Maker) -> Outputs:
    ids = m.ints(1000, 2, lengths=[[2, 1]], dtype="int32")
    if IN_FLUID:
        return _result(m.op("hash", {"X": ids}, "Out:int32", num_hash=3, mod_by=97)[0], "hashes")
    return _result(L.hash(ids, 97, num_hash=3), "hashes")


@sample(fluid_wrong={"names": "Fluid's cell is replaced by its formula"})
def lstm_cell_activations(m: Maker) -> Outputs:
    x, h, c = m.floats(2, 3), m.floats(2, 2), m.floats(2, 2)
    gate, squash = fluid.layers.tanh, fluid.layers.softsign
    if IN_FLUID:
        gates = L.fc(L.concat([x, h], 1), 8, param_attr="w", bias_attr="b")
        keep, candidate, forget, show = L.split(gates, 4, 1)
        c = c * gate(forget + 1.0) + gate(keep) * squash(candidate)
        h = squash(c) * gate(show)
    else:
        cell = L.LSTMCell(2, fluid.ParamAttr("w"), fluid.ParamAttr("b"), gate, squash, 1.0, m.dtype)
        h, c = cell(x, [h, c])[1]
    return _result(h, "h"), _result(c, "c")


@sample(fluid_wrong={"names": "Fluid's layer raises, so its op stands in"})
def two_true_classes(m: Maker) -> Outputs:
    logits, labels = m.floats(2, 9), m.given([[1, 2], [7, 0]], "int64")
    if not IN_FLUID:
        return _result(L.sampled_softmax_with_cross_entropy(logits, labels, 3, 2, seed=1), "loss")
    slots = "SampledLogits Samples:int64 Probabilities SampledLabels:int64 LogitsDim LabelsDim"
    inputs = {"Logits": logits, "Labels": labels}
    sampled = m.op("sample_logits", inputs, slots, num_samples=3, seed=1)[0]
    return _result(L.reduce_mean(-L.log(L.softmax(sampled))[:, :2], 1, keep_dim=True), "loss")


@sample(not_in_fluid="Fluid gives the ROC area")
def precision_recall_curve(m: Maker) -> Outputs:
    return L.auc(m.floats(9, 1, low=0, grad=False), m.ints(2, 9, 1), "PR", 10)[0]
