"""``jaxsmooth study``: the simulations of Ahmed, Aydin and Yilmaz (2020), with a report."""

import argparse
from typing import Any

import jax

from jaxsmooth import study
from jaxsmooth.study import paper


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of the subcommand."""
    parser.formatter_class = argparse.ArgumentDefaultsHelpFormatter
    add = parser.add_argument
    add("--replications", type=int, default=1000, metavar="N", help="data sets in each setting")
    add("--output", default="study", metavar="FOLDER", help="for the results; a run resumes there")
    add("--seed", type=int, default=0, help="fixes all the data")
    add(
        "--methods",
        nargs="+",
        default=paper.DEFAULT_METHODS,
        choices=paper.NAMES,
        metavar="NAME",
        help="from %(choices)s",
    )
    add("--factors", nargs="+", default=paper.FACTORS, choices=paper.FACTORS, help="6 levels each")
    add("--sizes", nargs="+", type=int, default=paper.SIZES, metavar="N", help="numbers of points")
    add("--degrees", nargs=2, type=int, default=paper.DEGREES, metavar=("P", "Q"), help="of P-TTLS")
    _add_hosts(parser.add_argument_group("several hosts: run the same command on each"))


def run(arguments: argparse.Namespace) -> None:
    """Run or resume the study, and write its report."""
    from jaxsmooth.report.study import write_report  # pandas would slow --help

    scenarios = paper.scenarios(arguments.factors, arguments.sizes)
    methods = paper.methods(arguments.methods, arguments.degrees)
    _join_hosts(arguments)
    study.run(
        scenarios,
        methods,
        paper.MEASURES,
        replications=arguments.replications,
        seed=arguments.seed,
        folder=arguments.output,
    )
    if jax.distributed.is_initialized():
        jax.distributed.shutdown()  # the others need not wait for the report
    if not arguments.process_id:
        print(write_report(arguments.output, beside_paper=True))


def _add_hosts(group: Any) -> None:
    group.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    group.add_argument("--processes", type=int, metavar="N", help="how many there are")
    group.add_argument("--process-id", type=int, metavar="I", help="which this is, from 0")


def _join_hosts(arguments: argparse.Namespace) -> None:
    given = (arguments.coordinator, arguments.processes, arguments.process_id)
    if given == (None, None, None):
        return
    if None in given:
        raise ValueError("--coordinator, --processes and --process-id go together; give all three")
    # By default JAX would listen on every interface, even for a coordinator on loopback.
    jax.distributed.initialize(
        *given,
        coordinator_bind_address=arguments.coordinator,
        cluster_detection_method="deactivate",
    )
