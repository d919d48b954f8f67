"""What recordings cannot show of the sampled losses, distributions and noisy updates."""

import numpy as np
import pytest
from support import lod, on_both, started, stored

from reffluid import ReffluidError, fluid
from reffluid.fluid import layers as L

LOSSES = {
    "nce": lambda x, y: L.nce(x, y, 5, seed=2, is_sparse=True),
    "nce by a table": lambda x, y: L.nce(
        x, y, 5, sampler="custom_dist", custom_dist=[0.1, 0.1, 0.2, 0.3, 0.3], seed=2
    ),
    "hsigmoid": lambda x, y: L.hsigmoid(x, y, 5),
    "center_loss": lambda x, y: L.center_loss(x, y, 5, 0.1, None, False),
    "smooth_l1": lambda x, y: L.smooth_l1(x, L.tanh(x), x, x),
    "elementwise": lambda x, y: L.reduce_sum(
        L.huber_loss(x, x * x, 0.3)
        + L.kldiv_loss(x, L.sigmoid(x), "none")
        + L.rank_loss(L.sigmoid(x), x, x * x)
        + L.margin_rank_loss(x, x, x * x)
        + L.teacher_student_sigmoid_loss(x, x * x),
        1,
        keep_dim=True,
    ),
}


@pytest.mark.parametrize("name", LOSSES)
def test_a_loss_on_the_recurrence_leaves_training_one_plan(name, monkeypatch):
    def build():
        words, rnn = fluid.data("words", [None, 1], "int64", 1), L.DynamicRNN()
        vectors = L.embedding(words, [5, 3])
        with rnn.block():
            vector, word = rnn.step_input(vectors), rnn.step_input(words)
            earlier = rnn.memory(shape=[1])
            cost = LOSSES[name](L.tanh(vector + earlier), word)
            rnn.update_memory(earlier, cost)
            rnn.output(cost)
        loss = L.mean(rnn())
        fluid.optimizer.Dpsgd(0.5, sigma=0).minimize(loss)
        return [loss]

    feed = {"words": lod([[0], [4], [2], [2], [1], [3]], [2, 1, 3])}
    assert not on_both(build, [feed] * 3, monkeypatch).fallbacks


def test_the_rows_of_a_sparse_gradient_are_listed_alike(monkeypatch):
    def build():
        words, rnn = fluid.data("words", [None, 1], "int64", 1), L.DynamicRNN()
        with rnn.block():
            rnn.output(L.embedding(rnn.step_input(words), [9, 2], True, padding_idx=0))
        [(_, gradient)] = fluid.backward.append_backward(L.mean(L.square(rnn())))
        return [L.get_tensor_from_selected_rows(shown(gradient))]

    for shown in L.merge_selected_rows, lambda gradient: gradient:  # noqa: B007
        on_both(build, [{"words": lod([[7], [4], [0], [7], [1]], [2, 3])}], monkeypatch)


@pytest.mark.parametrize("sampler", ["uniform", "log_uniform", "custom_dist"])
def test_unseeded_nce_draws_anew_and_by_its_distribution(backend, sampler):
    given = [0.5, 0.0, 0.1, 0.4]
    x, label = L.ones([40, 1], "float32"), L.zeros([40, 1], "int64")
    L.nce(x, label, 4, num_neg_samples=100, sampler=sampler, custom_dist=given)
    exe = started()
    first, second = (exe.run(fetch_list=["nce_0.tmp_2"])[0][:, 1:] for _ in range(2))
    assert (first != second).any()
    wanted = {"uniform": 0.25, "log_uniform": [0.5, 0.29, 0.21, 0], "custom_dist": given}[sampler]
    np.testing.assert_allclose(np.bincount(first.ravel(), None, 4) / 4000, wanted, atol=0.06)


def test_dpsgd_adds_new_noise_at_each_step(backend):
    loss = L.reduce_sum(L.create_parameter([1], "float32", "w")) * 0
    fluid.optimizer.Dpsgd(1.0, batch_size=2.0, sigma=6.0).minimize(loss)
    exe, path = started(), []
    for _ in range(200):
        exe.run()
        path.append(stored("w").item())
    assert 2 < np.diff(path).std() < 4


def test_samples_follow_each_row_of_the_parameters(backend):
    low = fluid.data("low", [None, 2])
    draws = L.Uniform(low, low + 1).sample([500], 1), L.Normal(low, 0.1).sample([500], 1)
    rows = np.float32([[0, 10], [20, 30], [40, 50]])
    uniform, normal = started().run(feed={"low": rows}, fetch_list=draws)
    assert draws[0].shape == (500, -1, 2)
    assert ((uniform >= rows) & (uniform <= rows + 1)).all()
    np.testing.assert_allclose(uniform.mean(0), rows + 0.5, atol=0.06)
    np.testing.assert_allclose(normal.mean(0), rows, atol=0.02)
    np.testing.assert_allclose(normal.std(0), 0.1, atol=0.02)


def test_load_reads_what_save_params_wrote(backend, tmp_path):
    L.create_parameter([2, 3], "float32", "w")
    exe, out = started(), L.create_tensor("float32")
    fluid.io.save_params(exe, str(tmp_path))
    L.load(out, tmp_path / "w")
    assert (exe.run(fetch_list=[out])[0] == stored("w")).all()
    (tmp_path / "w").unlink()
    with pytest.raises(ReffluidError, match="there is no file w"):
        exe.run()


def test_append_backward_applies_error_clips_when_asked(monkeypatch):
    """Two equal results are clipped apart, though a compiler would like to merge them."""

    def build():
        weight = L.create_parameter([1], "float32", "w")
        twins = [weight * 2, weight * 2]
        for twin in twins:
            twin._set_error_clip(fluid.clip.ErrorClipByValue(1.0))
        loss = L.sums(twins) * 5
        [(_, gradient)] = fluid.append_backward(loss, callbacks=[fluid.clip.error_clip_callback])
        return [gradient]

    on_both(build, [{}], monkeypatch)
    fetches = build()
    assert started().run(fetch_list=fetches)[0].item() == 4


@pytest.mark.parametrize(
    ("text", "build"),
    [
        ("no sampler 'zipf'", lambda x, y: L.nce(x, y, 4, sampler="zipf")),
        ("custom_dist must list", lambda x, y: L.nce(x, y, 4, sampler="custom_dist")),
        ("cannot draw 0 of 4", lambda x, y: L.nce(x, y, 4, num_neg_samples=0)),
        ("only together", lambda x, y: L.hsigmoid(x, y, 4, path_table=y, path_code=y)),
        ("num_classes is 1", lambda x, y: L.hsigmoid(x, y, 1)),
        ("sigma is 0", lambda x, y: L.smooth_l1(x, x, sigma=0)),
        ("delta is -1", lambda x, y: L.huber_loss(x, x, -1)),
        ("reduction='max'", lambda x, y: L.kldiv_loss(x, x, "max")),
        ("margin is -1", lambda x, y: L.margin_rank_loss(x, x, x, -1)),
        ("one label", lambda x, y: L.npair_loss(x, x, x)),
        ("shapes that broadcast", lambda x, y: L.Normal([1, 2], [1, 2, 3])),
        ("Categorical has no sample", lambda x, y: L.Categorical(x).sample()),
        ("with a Uniform", lambda x, y: L.Normal(x, x).kl_divergence(L.Uniform(0, 1))),
        (r"scale \[2\]", lambda x, y: L.MultivariateNormalDiag([0, 0], [1, 1])),
        ("clip is 0", lambda x, y: fluid.optimizer.Dpsgd(clip=0)),
        ("add up to 0", lambda x, y: L.fc(x, 1, param_attr=fluid.initializer.MSRA(fan_in=0))),
    ],
)
def test_mistakes_are_explained(text, build):
    with pytest.raises(ReffluidError, match=text):
        build(fluid.data("x", [None, 3]), fluid.data("y", [None, 1], "int64"))
