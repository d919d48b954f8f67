"""Losses on distances and pairs, those for very many classes, and the layers of click models."""

from __future__ import annotations

from ..kit import L, Maker, Outputs, Variable, fluid, sample

RAGGED = [[2, 0, 3]]
NO_LABEL_GRADIENT = {"gradients": "Fluid gives labels and weights none"}
FREQUENCIES = [0.1, 0.3, 0.05, 0.25, 0.2, 0.1]


def _also(out: Variable, op_type: str, slot: str) -> list[Variable]:
    """A layer's result, and an output of its op that it does not return."""
    operator = [operator for operator in out.block.ops if operator.type == op_type][-1]
    return [out, out.block.var(operator.output(slot)[0])]


@sample
def distances(m: Maker) -> Outputs:
    x, y = (m.floats(2, 2, lengths=RAGGED, low=-2, high=2) for _ in range(2))
    weights = [m.floats(2, 2, rows=5, grad=False) for _ in range(2)]
    return [
        L.mse_loss(x, y),
        L.huber_loss(m.floats(2, lengths=RAGGED), m.floats(2, rows=5), 0.5),
        L.smooth_l1(x, y),
        L.smooth_l1(x, y, weights[0], weights[1], sigma=2.0),
    ]


@sample(not_in_fluid="Fluid refuses a lone inside weight, and ignores a lone outside one")
def smooth_l1_with_one_weight(m: Maker) -> Outputs:
    x, y, weight = (m.floats(3, 2, low=-2, high=2) for _ in range(3))
    return L.smooth_l1(x, y, weight), L.smooth_l1(x, y, outside_weight=weight)


@sample
def divergences(m: Maker) -> Outputs:
    x, target = m.floats(3, lengths=RAGGED), m.floats(3, rows=5, low=-0.3, grad=False)
    return [L.kldiv_loss(x, target, way) for way in ("mean", "sum", "batchmean", "none")]


@sample
def dice(m: Maker) -> Outputs:
    x, cube = m.floats(3, lengths=RAGGED, low=0), m.floats(2, 3, 4, low=0)
    return L.dice_loss(x, m.ints(3, 1, lengths=RAGGED)), L.dice_loss(cube, m.ints(4, 2, 3, 1), 0.5)


@sample
def ranking(m: Maker) -> Outputs:
    left, right = m.floats(1, lengths=RAGGED), m.floats(1, rows=5)
    signs = m.given([[1], [-1], [1], [1], [-1]], grad=False, open_batch=True)
    return [
        L.rank_loss(m.floats(1, rows=5, low=0, grad=False), left, right),
        L.margin_rank_loss(signs, left, right),
        L.margin_rank_loss(signs, left, right, margin=0.7),
    ]


@sample(fluid_wrong=NO_LABEL_GRADIENT)
def gradients_of_labels(m: Maker) -> Outputs:
    x, y, label = m.floats(4, 1), m.floats(4, 1), m.floats(4, 1, low=0.1)
    return [
        L.rank_loss(label, x, y),
        L.margin_rank_loss(label, x, y),
        L.kldiv_loss(x, label),
        L.smooth_l1(x, y, label, label),
        L.teacher_student_sigmoid_loss(x, label),
        L.nce(x, m.ints(5, 4, 1), 5, label, seed=1),
    ]


@sample(fluid_wrong={"names": "Fluid reshapes the labels in place, with one op fewer"})
def npair(m: Maker) -> Outputs:
    anchor, positive = m.floats(4, 3), m.floats(4, 3)
    return [
        L.npair_loss(anchor, positive, m.given([1, 2, 1, 0], "int64")),
        L.npair_loss(anchor, positive, m.given([3, 3, 3, 0], grad=False), l2_reg=0.5),
    ]


@sample(not_in_fluid="Fluid needs a fixed batch size")
def npair_of_any_batch(m: Maker) -> Outputs:
    labels = m.given([[1], [2], [1]], "int64", open_batch=True)
    return L.npair_loss(m.floats(2, rows=3), m.floats(2, rows=3), labels)


@sample(steps=3, fluid_wrong={"names": "Fluid cannot save alpha before the first run"})
def centers(m: Maker) -> Outputs:
    x, label = m.floats(2, lengths=RAGGED), m.given([[0], [3], [0], [1], [0]], "int64")
    start = fluid.initializer.Constant(0.5)
    return [
        L.center_loss(x, label, 4, 0.5, fluid.ParamAttr("centers", start)),
        L.center_loss(x, label, 4, m.given([0.2], grad=False), None),
        L.center_loss(x, label, 5, 0.1, None, update_center=False),
    ]


def _nce(m: Maker, true: int = 1, **options: object) -> list[Variable]:
    cost = L.nce(m.floats(3, lengths=RAGGED), m.ints(6, 5, true), 6, **options)
    for parameter in cost.block.all_parameters():  # Fluid marks its alias tables as trainable
        parameter.trainable = not parameter.stop_gradient
    return _also(cost, "nce", "SampleLabels")


@sample
def nce(m: Maker) -> Outputs:
    weights = m.floats(5, 1, low=0, grad=False)
    return [
        *_nce(m, seed=3),
        *_nce(m, 2, seed=4, num_neg_samples=3, sample_weight=weights, bias_attr=False),
        *_nce(m, seed=5, sampler="log_uniform", param_attr="classes"),
    ]


@sample
def nce_with_a_distribution(m: Maker) -> Outputs:
    return _nce(m, seed=3, sampler="custom_dist", custom_dist=FREQUENCIES)


@sample
def nce_with_given_classes(m: Maker) -> Outputs:
    cost, classes = _nce(m, num_neg_samples=2)
    classes.op._set_attr("custom_neg_classes", [4, 1])
    return cost, classes


def _tree(m: Maker) -> dict[str, object]:
    return {
        "path_table": m.given([[0, 1, -1], [0, 2, 4], [3, -1, 2]], "int64"),
        "path_code": m.given([[0, 1, -1], [1, 1, 0], [1, -1, 1]], "int64"),
        "is_custom": True,
    }


@sample
def hsigmoid(m: Maker) -> Outputs:
    x, label = m.floats(2, lengths=[[1, 2]]), m.given([[1], [0], [4]], "int64")
    return [
        L.hsigmoid(x, label, 5),
        L.hsigmoid(x, label, 8, "nodes", False, is_sparse=True),
        L.hsigmoid(x, label, 6, **_tree(m)),
    ]


@sample(no_differences="the gradient takes no notice of the clip")
def hsigmoid_at_the_clip(m: Maker) -> Outputs:
    attr = fluid.ParamAttr(initializer=fluid.initializer.Constant(1.0), trainable=False)
    return L.hsigmoid(m.given([[90.0], [-90.0]]), m.given([[0], [1]], "int64"), 2, attr)


@sample(steps=3)
def sparse_tables(m: Maker) -> Outputs:
    x, label = m.floats(3, 2), m.given([[1], [0], [4]], "int64")
    costs = [
        L.nce(x, label, 20, num_neg_samples=2, seed=1, is_sparse=True),
        L.hsigmoid(x, label, 6, is_sparse=True, **_tree(m)),
    ]
    loss = L.reduce_sum(L.sums(costs))
    fluid.optimizer.SGD(0.3).minimize(loss)
    return loss


def _clicks(m: Maker) -> tuple[Variable, Variable]:
    label = m.given([[-2], [-1], [-0.5], [0], [0.3], [1], [1.3]], grad=False)
    return m.floats(1, lengths=[[3, 4]], low=-3, high=3), label


@sample
def teacher_student(m: Maker) -> Outputs:
    return L.teacher_student_sigmoid_loss(*_clicks(m))


@sample(no_differences="a logit beyond a bound gets no gradient")
def teacher_student_with_bounds(m: Maker) -> Outputs:
    return L.teacher_student_sigmoid_loss(*_clicks(m), 1.0, -0.5)


@sample(no_differences="the first two columns get the batch's counts as their gradient")
def continuous_values(m: Maker) -> Outputs:
    ragged, plain = m.floats(4, lengths=[[2, 1, 2]], low=0), m.floats(3, 5, low=0)
    counts = m.floats(3, 2, low=0, grad=False)
    return [
        L.continuous_value_model(x, counts, use) for x in (ragged, plain) for use in (True, False)
    ]


@sample
def instances_by_tag(m: Maker) -> Outputs:
    tags = m.given([[1], [2], [3], [1], [4]], "int64", [[2, 1, 2]])
    rows, sequences = m.floats(3, 2), m.floats(2, lengths=[[2, 1, 3]])
    outputs = []
    for ins, wanted, is_lod in (rows, [3, 4], False), (sequences, [1], True), (rows, [9], False):
        out, weights = L.filter_by_instag(ins, tags, m.given(wanted, "int64"), is_lod, 7)
        weights.stop_gradient = True  # Fluid declares it as float64, but gives float32
        outputs += [out, weights]
    return outputs
