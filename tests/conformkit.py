"""What the tests of `reffluid conform` share."""

from dataclasses import dataclass

TANH = "op/tanh/float32/forward"
TINY = "tiny_backend:TinyBackend"


@dataclass
class Ended:
    status: int
    out: str
    err: str

    @property
    def tally(self):
        return self.out.splitlines()[-1]

    def command(self):
        """The arguments of the first command that the output offers."""
        return self.out.split("To see it again: reffluid conform ")[1].splitlines()[0]
