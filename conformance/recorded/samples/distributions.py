"""Probability distributions."""

from ..kit import L, Maker, Outputs, sample

EXCUSED = {
    "Categorical.sample Categorical.log_prob Uniform.kl_divergence MultivariateNormalDiag.sample "
    "MultivariateNormalDiag.log_prob": "it only raises, here as in Fluid"
}
OWN_OPS = {"names": "the same formulas are built from other ops"}


@sample(fluid_wrong=OWN_OPS)
def normal(m: Maker) -> Outputs:
    first = L.Normal(m.floats(2, 3), m.floats(3, low=0.5))
    second = L.Normal(m.floats(3), m.floats(2, 3, low=0.5))
    return first.entropy(), first.log_prob(m.floats(2, 3)), first.kl_divergence(second)


@sample(fluid_wrong=OWN_OPS)
def normal_samples(m: Maker) -> Outputs:
    given = L.Normal(m.floats(3, rows=2, grad=False), m.floats(3, rows=2, low=0.5, grad=False))
    listed, scalar = L.Normal([1.0, -1.0], 2.0), L.Normal(1.0, 0.5)
    return [
        given.sample([1], seed=2),
        *(each.sample([2, 2], seed=3) for each in (listed, scalar)),
        listed.entropy(),
        scalar.kl_divergence(listed),
    ]


@sample(fluid_wrong=OWN_OPS)
def uniform(m: Maker) -> Outputs:
    given = L.Uniform(m.floats(2, 3, high=0), m.floats(3, low=1, high=2))
    return given.entropy(), given.log_prob(m.floats(2, 3, low=0, grad=False))


@sample(fluid_wrong=OWN_OPS)
def uniform_outside_and_samples(m: Maker) -> Outputs:
    """Fluid's draws are right only for an open batch, and only one of each."""
    given = L.Uniform(*(m.floats(3, rows=2, low=k, high=k + 1, grad=False) for k in (0, 2)))
    density = L.exp(L.Uniform(0.0, [1.0, 2.0, 4.0]).log_prob(m.given([1.5, 2, 3], grad=False)))
    return given.sample([1], seed=2), density


@sample(not_in_fluid="Fluid draws below `low`, and mixes up the parameters of an open batch")
def samples_with_gradients(m: Maker) -> Outputs:
    pairs = [(m.floats(3, rows=n, high=0), m.floats(3, low=1, high=2)) for n in (None, 2)]
    return [kind(*pair).sample([4], seed=1) for kind in (L.Uniform, L.Normal) for pair in pairs]


@sample(fluid_wrong=OWN_OPS)
def categorical(m: Maker) -> Outputs:
    first, second = (L.Categorical(m.floats(4, rows=3, low=-3, high=3)) for _ in range(2))
    return first.entropy(), first.kl_divergence(second), L.Categorical([1.0, 2.0]).entropy()


@sample(fluid_wrong=OWN_OPS)
def multivariate_normal(m: Maker) -> Outputs:
    identity = m.given([[1, 0, 0], [0, 1, 0], [0, 0, 1]], grad=False)
    first, second = (
        L.MultivariateNormalDiag(m.floats(3), identity * m.floats(3, low=0.3)) for _ in range(2)
    )
    return first.entropy(), first.kl_divergence(second)
