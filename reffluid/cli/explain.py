"""`reffluid explain`."""

import argparse

from ..core.backend import Backend, Report, Run
from ..core.source import user_site
from ..core.values import Value
from ..fluid.executor import _intercept
from ..fluid.framework import default_main_program
from . import Handler
from .script import add_run_argument, add_script_arguments, chosen_run, print_lines, run_script


def configure(parser: argparse.ArgumentParser) -> Handler:
    """Show a script's run as pseudo-code, and what falls back to the reference and why."""
    parser.add_argument(
        "--backward",
        action="store_true",
        help="list the reverse pass too, and why a parameter has no gradient",
    )
    parser.add_argument(
        "--plan",
        action="store_true",
        help="show what is moved out of each loop, what is fused, and the compiled plans",
    )
    which = parser.add_mutually_exclusive_group()
    which.add_argument(
        "--all", action="store_true", help="let the script finish, and show each distinct run"
    )
    add_run_argument(which)
    add_script_arguments(parser)
    return _explain


def _explain(arguments: argparse.Namespace) -> int:
    from ..debug.choosing import NothingRan
    from ..debug.explaining import explain_chosen, explain_program

    if arguments.all:
        return _explain_all(arguments)
    try:
        chosen = chosen_run(arguments, needs_backward=arguments.backward)
        explanation = explain_chosen(chosen, arguments.backward, arguments.plan)
    except NothingRan:
        program = default_main_program()
        if not program.global_block().ops:
            raise
        heading = "The script ran no program. This is the main program that it built."
        explanation = explain_program(program, heading, backward=arguments.backward)
    print_lines([explanation])
    return 0 if explanation.ok else 1


def _explain_all(arguments: argparse.Namespace) -> int:
    from ..debug.calls import Calls
    from ..debug.choosing import Chosen
    from ..debug.explaining import explain_program

    verdicts: dict[object, bool] = {}
    calls = Calls()

    def observe(backend: Backend, run: Run) -> list[Value]:
        calls.note(run)
        if (run.program, run.fetches) in verdicts:
            return backend.run(run)
        report, heading = Report(), str(Chosen(run, backend, user_site(), calls.count))
        values = backend.run(run, report)
        shown = explain_program(run.program, heading, report, arguments.backward, arguments.plan)
        verdicts[run.program, run.fetches] = shown.ok
        print(shown, end="\n\n")
        return values

    with _intercept(observe):
        status = run_script(arguments)
    if not calls.count and status == 0:
        print("The script ran no program.")
    return status or int(not all(verdicts.values()))
