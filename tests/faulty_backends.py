"""Backends that are wrong on purpose, most in one op of the example backend."""

import ctypes
import os
import time
from dataclasses import replace

import numpy as np
from reffluid_accel.compiler.backend import CompilingBackend
from reffluid_accel.compiler.plan import Expression, instructions_in
from reffluid_accel.cpu.runtime import CpuRuntime
from reffluid_conformance.case import UnclassifiedError
from tiny_backend import KERNELS, TinyBackend

import reffluid
from reffluid.reference import ReferenceBackend


def with_tanh(forward=KERNELS["tanh"][0], gradient=KERNELS["tanh"][1]):
    return type("Faulty", (TinyBackend,), {"kernels": {**KERNELS, "tanh": (forward, gradient)}})


def beyond_a_vector(action):
    """Right for up to 8 elements."""

    def forward(x):
        out = np.tanh(x.data)
        if out.size > 8:
            action(out)
        return out

    return with_tanh(forward)


def shout(out):
    print("kernel log")
    raise RuntimeError("<script>alert(1)</script> & \x1b[31m \udc80")


LostTail = beyond_a_vector(lambda out: out.put(-1, 7))
Segfault = beyond_a_vector(lambda out: ctypes.string_at(0))
Hang = beyond_a_vector(lambda out: time.sleep(600))
Exit = beyond_a_vector(lambda out: os._exit(0))
Shout = beyond_a_vector(shout)
OwnNan = with_tanh(forward=lambda x: x.data * np.nan)
WrongSlope = with_tanh(gradient=lambda x, d_out: d_out)


class _WrongRuntime(CpuRuntime):
    """Swaps one function for another, in the expressions for which `when` is true."""

    def __init__(self, right, wrong, when):
        super().__init__()
        self.right, self.wrong, self.when = right, wrong, when

    def load(self, plan):
        for instruction in instructions_in([*plan.forward, *plan.gradient]):
            if isinstance(op := instruction.op, Expression) and self.when(op.lines):
                lines = [(self.wrong if f == self.right else f, *rest) for f, *rest in op.lines]
                instruction.op = replace(op, lines=tuple(lines))
        return super().load(plan)

    def variants(self):
        return {}


def swapping(right, wrong, when):
    """The C backend, with a wrong kernel."""
    return lambda: CompilingBackend(_WrongRuntime(right, wrong, when))


WrongTanh = swapping("tanh", "sigmoid", when=lambda lines: True)
Slight = swapping("tanh", "sin", when=lambda lines: True)
WrongTanhSlope = swapping("tanh_grad", "mul", when=lambda lines: True)
WrongFusedTanh = swapping("tanh", "sigmoid", when=lambda lines: len(lines) > 1)
WrongFusedTanhSlope = swapping("tanh_grad", "mul", when=lambda lines: len(lines) > 1)


class Boastful(TinyBackend):
    def claims(self):
        claims = super().claims()
        return replace(claims, ops=claims.ops | {"exp"}, kernels={("unused", "float32")})


class WithBadVariant(TinyBackend):
    def claims(self):
        return replace(super().claims(), kernel_variants={"wide": LostTail()})


class Limited(reffluid.Backend):
    """It has neither float64 nor LoD, and all its errors are alike."""

    def run(self, run, report=None):
        if any(value.lod or value.dtype == "float64" for value in run.feeds.values()):
            raise reffluid.UnsupportedError("only dense float32.")
        try:
            return ReferenceBackend().run(run)
        except reffluid.ReffluidError:
            raise UnclassifiedError("rejected.") from None


class BareArrays(ReferenceBackend):
    def run(self, run, report=None):
        return [value.data for value in super().run(run)]
