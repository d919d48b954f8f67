"""What has been public stays so, and nothing becomes public by accident."""

import pytest
from api import surface

RECORDED = surface.recorded()


@pytest.fixture(scope="module")
def offered():
    return surface.offered(RECORDED)


def test_programs_for_the_recorded_surface_keep_working(offered):
    assert not surface.breaks(RECORDED, offered)


def test_all_that_is_public_is_recorded(offered):
    added = offered.items() - RECORDED.items()
    assert not added, "if this is to be kept for ever, run python tests/api/surface.py"


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("x, axes=[0, 1]", "x, axes=[0, 1], name=None", True),
        ("x, **", "x, deep by keyword=False, **", True),
        ("", "name=None", True),
        ("x, axes=[0, 1]", "x, axes=[0, 2]", False),
        ("x, y", "y, x", False),
        ("x", "x, y", False),
        ("x, y=1", "x, z=0, y=1", False),
        ("x, y=1", "x, y by keyword=1", False),
        ("x, **", "x", False),
        ("x", None, False),
    ],
)
def test_which_changes_break_a_program(old, new, is_kept):
    assert (not surface.breaks({"f": old}, {"f": new})) == is_kept


def test_a_flag_cannot_be_shortened(conform):
    """Or else a new flag could make an old command ambiguous."""
    for arguments in "--back cpu --list", "export vectors --large 1":
        with pytest.raises(SystemExit, match="2"):
            conform(arguments)
