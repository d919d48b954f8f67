"""A large float32 matrix product: `product.py {numpy|fluid} [SECONDS]`.

Both sides are fed, so nothing is packed ahead. In Fluid the step also sums the result, rather than
copy it out.
"""

import sys

import numpy as np
from sizes import PRODUCT_SIDE, report


def with_numpy(a, b):
    out = np.empty_like(a)
    return lambda k: np.matmul(a, b, out=out)[0, 0]


def with_fluid(a, b):
    import paddle.fluid as fluid

    product = fluid.layers.matmul(fluid.data("a", a.shape), fluid.data("b", b.shape))
    total, exe = fluid.layers.reduce_sum(product), fluid.Executor(fluid.CPUPlace())
    return lambda k: exe.run(feed={"a": a, "b": b}, fetch_list=[total])[0].item()


def main(name, seconds="3", *_):
    a, b = np.random.RandomState(0).randn(2, PRODUCT_SIDE, PRODUCT_SIDE).astype("float32")
    report(name, dict(numpy=with_numpy, fluid=with_fluid)[name](a, b), float(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
