"""The source of a program while it is being generated.

A program is a chain of statements. Each takes the latest value, and perhaps earlier ones, and gives
a matrix with the same rows. So any statement fits anywhere, a loop's body is just another chain,
and nothing is left unused unless a statement means it to be.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from hypothesis import strategies as st

from ..draw import EDGES, Choices

CLASSES = 5
"""Ids and labels are below this."""
DEEPEST = 3
UNUSED, IDENTITY = "  # unused", "  # identity"
"""These end the lines that can be left out with no change to any result."""


@dataclass(frozen=True, eq=False)
class Rows:
    """The values that share one of these have the same number of rows and the same LoD."""

    parent: "Rows | None" = None
    """If they have LoD, the rows that stand for their innermost sequences."""
    is_fed: bool = False
    is_one_each: bool = False
    """Whether every sequence that is fed has just one element."""

    @property
    def levels(self) -> int:
        return self.parent.levels + 1 if self.parent else 0


@dataclass(frozen=True)
class Matrix:
    """A variable of the program. In an f-string it is its name."""

    name: str
    rows: Rows
    width: int
    is_writable: bool = False
    is_ids: bool = False

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Statement:
    write: Callable[["Writer", Matrix], Matrix]
    feature: str
    applies: Callable[["Writer", Matrix], bool]
    nests: bool


STATEMENTS: list[Statement] = []
Write = Callable[["Writer", Matrix], Matrix]


def statement(
    feature: str,
    applies: Callable[["Writer", Matrix], bool] = lambda w, a: True,
    nests: bool = False,
) -> Callable[[Write], Write]:
    """Register a statement for the recipes that have `feature`. One that `nests` holds a chain."""

    def register(write: Write) -> Write:
        STATEMENTS.append(Statement(write, feature, applies, nests))
        return write

    return register


def is_dense(w: "Writer", a: Matrix) -> bool:
    return a.rows.levels == 0


@dataclass(frozen=True)
class Recipe:
    """What the programs of one check are made of."""

    name: str
    spine: Sequence[Sequence[str]] = ()
    """Sets of features. One of each is sure to occur: inside the one before, or else after it."""
    focus: frozenset[str] = frozenset()
    """Features that are used at most chances, and are kept by shrinking."""
    others: frozenset[str] = frozenset()
    modes: Sequence[str] = ("gradients", "inference", "gradients", "SGD", "Momentum", "Adam")
    dtypes: Sequence[str] = ("float64", "float64", "float64", "float32")
    scales: Sequence[str] = ("small", "edges", "small", "edges", "small", "edges", "large")
    widths: Sequence[int] = ()
    """By default they follow the scale."""
    batches: Sequence[int] = (1, 2, 1, 2, 3)
    share: int = 1
    """Its part of a profile's programs."""


@dataclass
class Source:
    """All that is needed to build a program and to feed it."""

    dtype: str
    declarations: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    feeds: list[Matrix] = field(default_factory=list)
    counts: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """Each fed integer, with the values that it may have."""
    most_loops: int = 0
    """The deepest nest of loops."""

    def __str__(self) -> str:
        return "\n".join([*self.declarations, *self.lines, ""])


class Writer(Choices):
    def __init__(self, draw: Callable[[st.SearchStrategy[int]], int], recipe: Recipe) -> None:
        super().__init__(draw)
        self.recipe, self.dtype = recipe, self.choice(*recipe.dtypes)
        self.scale = self.choice(*recipe.scales)
        widths = {"small": (2, 1, 3, 4), "edges": EDGES[:-3], "large": (64, 48, 65, 100, 129)}
        self.widths = [self.choice(*recipe.widths or widths[self.scale]) for _ in range(2)]
        self.source, self.batch = Source(self.dtype), Rows(is_fed=True)
        self.visible: list[Matrix] = []
        self.counters: list[str] = []
        self.shown: list[str] = []
        """Variables of block 0 to fetch, besides the results."""
        self.enclosing: list[str] = []
        """The kinds of block that are open, outermost first."""
        self._budget = 3 if self.scale == "large" else 7
        self._spine = list(recipe.spine)
        self._names: dict[str, int] = {}
        self._parameters: dict[tuple[object, ...], list[str]] = {}

    @property
    def loops(self) -> int:
        """How many of the open blocks are loops."""
        return sum(kind in ("While", "DynamicRNN", "StaticRNN") for kind in self.enclosing)

    def has(self, feature: str) -> bool:
        return feature in self.recipe.focus or feature in self.recipe.others

    def uses(self, feature: str) -> bool:
        """Whether to take this chance of using a feature."""
        if feature in self.recipe.focus:
            return self.integer(0, 3) < 3
        return feature in self.recipe.others and self.integer(0, 2) == 2

    def width(self) -> int:
        return self.choice(*self.widths)

    def name(self, stem: str) -> str:
        self._names[stem] = self._names.get(stem, 0) + 1
        return f"{stem}{self._names[stem]}"

    def line(self, text: str) -> None:
        self.source.lines.append("    " * len(self.enclosing) + text)

    def bind(self, stem: str, expression: str) -> str:
        """Name something that other statements do not see."""
        self.line(f"{(name := self.name(stem))} = {expression}")
        return name

    def let(self, expression: str, like: Matrix, width: int = 0, stem: str = "v") -> Matrix:
        """Name a new matrix with the rows of `like`, and by default its width."""
        made = Matrix(self.bind(stem, expression), like.rows, width or like.width, stem == "v")
        self.visible.append(made)
        return made

    @contextlib.contextmanager
    def block(self, header: str, kind: str, counter: str = "") -> Iterator[None]:
        outer = self.visible, self.counters
        self.counters = [*self.counters, counter] if counter else self.counters
        # Whether a StaticRNN's step may change an outer variable is not defined.
        may_write = kind != "StaticRNN"
        self.visible = [replace(x, is_writable=x.is_writable and may_write) for x in self.visible]
        self.line(header)
        self.enclosing.append(kind)
        self.source.most_loops = max(self.source.most_loops, self.loops)
        yield
        self.enclosing.pop()
        self.visible, self.counters = outer

    def feed(self, rows: Rows, width: int = 0) -> Matrix:
        made = Matrix(self.name("x"), rows, width or self.width())
        self._declare(made, self.dtype)
        if not self.uses("stop_gradient"):
            self.source.declarations.append(f"{made}.stop_gradient = False")
        return made

    def feed_ids(self, rows: Rows) -> Matrix:
        self._declare(made := Matrix(self.name("ids"), rows, 1, is_ids=True), "int64")
        return made

    def feed_count(self, options: Sequence[int]) -> str:
        self.source.counts[name := self.name("n")] = tuple(options)
        self.source.declarations.append(f'{name} = fluid.data("{name}", [1], "int64")')
        return name

    def _declare(self, x: Matrix, dtype: str) -> None:
        lod = f", lod_level={x.rows.levels}" if x.rows.levels else ""
        self.source.declarations.append(
            f'{x} = fluid.data("{x}", [None, {x.width}], "{dtype}"{lod})'
        )
        self.source.feeds.append(x)

    def seen(self, rows: Rows, ids: bool = False) -> list[Matrix]:
        """The matrices with these rows, latest first."""
        every = [*self.source.feeds, *self.visible]
        return [x for x in reversed(every) if x.rows is rows and x.is_ids == ids]

    def other(self, a: Matrix) -> Matrix:
        """A matrix with the rows of `a`, which may be `a` itself."""
        return self.choice(*self.seen(a.rows) or [a])

    def parameter(self, stem: str, *shape: object) -> str:
        """The quoted name of a new parameter, or of an earlier one of the same kind and shape."""
        earlier = self._parameters.setdefault((stem, *shape), [])
        if earlier and self.uses("shared parameters"):
            return self.choice(*earlier)
        earlier.append(f'"{self.name(stem)}"')
        return earlier[-1]

    def fc(self, inputs: Sequence[Matrix], width: int, act: str = "") -> str:
        weights = [self.parameter("w", x.width, width) for x in inputs]
        bias = self.parameter("b", width) if self.flag() else False
        arguments = f"{listed(inputs)}, {width}, param_attr={listed(weights)}, bias_attr={bias}"
        return f'L.fc({arguments}, act="{act}")' if act else f"L.fc({arguments})"

    def fit(self, a: Matrix, width: int) -> Matrix:
        return a if a.width == width else self.let(self.fc([a], width), a, width)

    def bounded(self, a: Matrix, width: int) -> Matrix:
        """For a loop's next state, which must not grow from turn to turn."""
        return self.let(
            f"L.tanh({a})" if a.width == width else self.fc([a], width, "tanh"), a, width
        )

    def join(self, parts: Sequence[Matrix]) -> Matrix:
        """One matrix that depends on all of these, which have the same rows."""
        first, names = parts[0], ", ".join(map(str, parts))
        if len(parts) == 1:
            return first
        way, width = self.choice("fc", "sum", "concat"), self.width()
        if way == "sum" and all(x.width == first.width for x in parts):
            return self.let(f"L.sums([{names}])", first)
        if way == "concat":
            parts = [self.let(f"L.concat([{names}], 1)", first, sum(x.width for x in parts))]
        return self.let(self.fc(parts, width), first, width)

    def chain(self, a: Matrix) -> Matrix:
        """Some statements, and among them the next one of the recipe's spine."""
        if self._spine:
            features = self._spine.pop(0)
            a = self._statements(a, odds=1)
            wanted = [s for s in STATEMENTS if s.feature in features and s.applies(self, a)]
            a = self.choice(*wanted).write(self, a) if wanted else a
            return self.chain(a) if self._spine else self._statements(a, odds=1)
        return self._statements(a, odds=2)

    def _statements(self, a: Matrix, odds: int) -> Matrix:
        spine, self._spine = self._spine, []  # the rest of it is for the statement that it names

        def one_more(_: None) -> int:
            nonlocal a
            if self._budget <= 0 or not self.integer(0, odds):
                return False
            self._budget -= max(1, self.loops)  # it runs many times in nested loops
            a = self._any_statement(a)
            return True

        while self._draw(st.none().map(one_more)):  # one draw, which shrinking can delete whole
            pass
        self._spine = spine
        return a

    def _any_statement(self, a: Matrix) -> Matrix:
        """Features are equally likely, however many statements each has."""
        may_nest = len(self.enclosing) < (1 if self.scale == "large" else DEEPEST)
        options: dict[str, list[Statement]] = {"layers": []}
        for each in STATEMENTS:
            is_allowed = each.feature == "layers" or self.has(each.feature)
            if is_allowed and (may_nest or not each.nests) and each.applies(self, a):
                options.setdefault(each.feature, []).append(each)
        likely = ["layers"] * (1 + len(options) // 3)
        likely += [feature for feature in options if feature in self.recipe.focus]
        chosen = self.choice(*options[self.choice(*likely, *options)])
        self._budget -= 2 * chosen.nests
        return chosen.write(self, a)

    def constant(self, value: int) -> str:
        return f'L.fill_constant([1], "int64", {value})'


def listed(items: Sequence[object]) -> str:
    """One item as it is, and several as a list."""
    return str(items[0]) if len(items) == 1 else f"[{', '.join(map(str, items))}]"
