"""`dlt doctor`: what Theano has to work with, and the remedy for whatever is wrong."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command has no options."""


def run(args: argparse.Namespace) -> int:
    from dlt.engine.doctor import examine

    status = 0
    for finding in examine():
        print(f"{'FAIL' if finding.remedy else 'ok':5}{finding.subject:10}{finding.state}")
        if finding.remedy:
            print(f"{'':15}{finding.remedy}")
            status = 1
    return status
