"""Changes that know a format. Changed bytes seldom get past protobuf; these all do.

Each change to a program takes the message and a `random.Random`, and says in words what it did.
"""

import itertools
import math
import pickle
import pickletools

from reffluid.formats import schema
from reffluid.formats.attributes import AttrType

SMALL = [-3, -2, -1, -1, 0, 0, 1, 2, 3, 4, 5, 7, 100, -100]
INT32 = [*SMALL, 2**31 - 1, -(2**31), 2**30]
INT64 = [*INT32, 2**32 + 1, 2**40, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 1.0, 2.5, 1e30, -1e30, math.inf, math.nan]
NUMBERS = {"i": INT32, "l": INT64, "f": FLOATS, "ints": INT32, "longs": INT64, "floats": FLOATS}
WORDS = [b"", b"relu", b"MAX", b"max", b"NHWC", b"SAME", b"../x", b"\xff", b"\0", b"a b"]
CODES = [0, 1, 2, 3, 4, 5, 6, 20, 21]
KINDS = [7, 8, 11, 12, 13, 15, 17]


def mutated_program(data, rng, favourite="", only=None):
    """One to three changes to a program's bytes, most of them to ops of the type `favourite`."""
    desc, done = schema.parse("ProgramDesc", data, "the seed"), []
    for _ in range(50):
        ops = [op for block in desc.blocks for op in block.ops]
        chosen = [op for op in ops if op.type == favourite.encode() and rng.random() < 0.8]
        try:
            op = rng.choice(chosen or ops)
            done.append(f"{op.type!r}: {(only or rng.choice(CHANGES))(desc, op, rng)}")
        except IndexError:  # there was nothing to choose from
            continue
        if len(done) == 3 or rng.random() < 0.75:
            break
    return desc.SerializeToString(), "; ".join(done)


def mutated_pickle(data, rng):
    """Repeat, drop or replace a stretch of whole instructions."""
    starts = [start for _, _, start in pickletools.genops(data)]
    parts = [data[start:stop] for start, stop in itertools.pairwise([*starts, len(data)])]
    first, other = rng.randrange(len(parts)), rng.randrange(len(parts))
    value = rng.choice([*INT64, *WORDS, None, 1.5, "f4", "O8", "<", "F", (), (1, 2), [], {}])
    literal = pickletools.optimize(pickle.dumps(value, 3))[2:-1]
    borrowed = parts[other : other + rng.randint(1, 4)] * rng.choice([1, 1, 2, 50])
    parts[first : first + rng.randrange(3)] = rng.choice([[], [literal], [literal], borrowed])
    return b"".join(parts), f"instruction {first}"


def _variables(desc):
    return [variable for block in desc.blocks for variable in block.vars]


def _variable_of(desc, op, rng):
    name = rng.choice(rng.choice([*op.inputs, *op.outputs]).arguments)
    return rng.choice([variable for variable in _variables(desc) if variable.name == name])


def _described(variable):
    is_array = variable.type.HasField("tensor_array")
    return variable.type.tensor_array if is_array else variable.type.lod_tensor


def _change_list(items, choices, rng):
    way = rng.randrange(6)
    if way < 3 and items:
        items[rng.randrange(len(items))] = rng.choice(choices)
    elif way == 3 and items:
        del items[rng.randrange(len(items)) :]
    else:
        items.append(rng.choice([*choices, *items]))
    return list(items)[:9]


def attribute(desc, op, rng):
    attr = rng.choice([attr for attr in op.attrs if attr.name != b"op_role" or rng.random() < 0.1])
    kind = AttrType(attr.type % len(AttrType))
    if kind in (AttrType.BLOCK, AttrType.BLOCKS):
        choices = range(-1, len(desc.blocks) + 1)
    elif kind in (AttrType.STRING, AttrType.STRINGS):
        choices = [*WORDS, *(variable.name for variable in _variables(desc))]
    else:
        choices = NUMBERS.get(kind.field, [not attr.b])
    if kind.is_list:
        return f"{attr.name}={_change_list(getattr(attr, kind.field), choices, rng)}"
    setattr(attr, kind.field, rng.choice(choices))
    return f"{attr.name}={getattr(attr, kind.field)}"


def attribute_type(desc, op, rng):
    attr = rng.choice(op.attrs)
    attr.type, attr.l, attr.f = rng.choice(list(AttrType)), rng.choice(INT64), rng.choice(FLOATS)
    attr.block_idx, attr.s = rng.randrange(len(desc.blocks)), rng.choice(WORDS)
    attr.longs[:] = [rng.choice(INT64) for _ in attr.ints]
    return f"{attr.name} is {AttrType(attr.type).name}, with l={attr.l}, f={attr.f}, {attr.longs}"


def wide_attribute(desc, op, rng):
    """A number that wraps around to a small one, in 32 bits or once it is multiplied by a size."""
    whole = [a for a in op.attrs if a.type in (AttrType.INT, AttrType.LONG) or a.ints or a.longs]
    attr = rng.choice([attr for attr in whole if attr.name != b"op_role"])
    wide = rng.choice([1, 1, -1]) * rng.choice([2**32, 2**59, 2**60, 2**61, 2**62, 2**63 - 9])
    if numbers := [*attr.ints, *attr.longs]:
        position = rng.randrange(len(numbers))
        numbers[position] = wide + numbers[position] % 8
        attr.type, attr.ints[:], attr.longs[:] = AttrType.LONGS, [], numbers
    else:
        attr.type, attr.l = AttrType.LONG, wide + (attr.i + attr.l) % 8
    return f"{attr.name}={numbers or attr.l}"


def no_attribute(desc, op, rng):
    op.attrs.remove(attr := rng.choice(op.attrs))
    return f"without {attr.name}"


def argument(desc, op, rng):
    slot = rng.choice([*op.inputs, *op.inputs, *op.outputs])
    names = [variable.name for variable in _variables(desc)]
    return f"{slot.parameter}={_change_list(slot.arguments, names, rng)}"


def swapped_slots(desc, op, rng):
    slots = [*op.inputs, *op.outputs]
    one, other = rng.choice(slots), rng.choice(slots)
    one.parameter, other.parameter = other.parameter, one.parameter
    return f"{one.parameter} swapped with {other.parameter}"


def op_type(desc, op, rng):
    op.type = rng.choice(rng.choice(desc.blocks).ops).type
    return f"is {op.type}"


def op_order(desc, op, rng):
    """Move, repeat or drop the op. It may land in another block."""
    home, way = next(block for block in desc.blocks if op in block.ops), rng.randrange(3)
    target = rng.choice([home, *desc.blocks])
    copy = schema.parse("OpDesc", op.SerializeToString(), "")
    if way != 1:
        home.ops.remove(op)
    if way != 2:
        target.ops.insert(position := rng.randint(0, len(target.ops)), copy)
        return f"{'copied' if way else 'moved'} to {position} of block {target.idx}"
    return "dropped"


def shape(desc, op, rng):
    variable = _variable_of(desc, op, rng)
    return f"{variable.name} is {_change_list(_described(variable).tensor.dims, INT64, rng)}"


def declaration(desc, op, rng):
    variable = _variable_of(desc, op, rng)
    holder, field, choices = rng.choice(
        [
            (_described(variable).tensor, "data_type", CODES),
            (_described(variable), "lod_level", INT32),
            (variable.type, "type", KINDS),
            (variable, "persistable", [not variable.persistable]),
        ]
    )
    setattr(holder, field, rng.choice(choices))
    return f"{variable.name} has {field}={getattr(holder, field)}"


def other_block(desc, op, rng):
    block, variable = rng.choice(desc.blocks[1:]), _variable_of(desc, op, rng)
    if rng.random() < 0.2:
        setattr(block, rng.choice(["idx", "parent_idx"]), rng.randrange(-1, len(desc.blocks)))
        return f"a block is {block.idx}, in {block.parent_idx}"
    block.vars.append(variable)
    return f"block {block.idx} declares {variable.name} too"


CHANGES = [
    *[attribute] * 9,
    *[argument, wide_attribute] * 3,
    *[attribute_type, shape, declaration] * 2,
    *[no_attribute, swapped_slots, op_type, op_order, other_block],
]
