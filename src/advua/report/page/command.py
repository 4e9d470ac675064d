"""The two ways in which a report is asked for: by `advua report`, and at the end of a job or sweep."""

import argparse
import logging
import sys
from pathlib import Path

from advua.core.checks import InputError
lazy from advua.report.page.write import write_report

log = logging.getLogger(__name__)


def report(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("advua report", description="Write one page on all the jobs under a folder.")
    parser.add_argument("folder", type=Path, metavar="DIR", help="a job's, a sweep's, or any that holds such")
    parser.add_argument("--no-gallery", action="store_true", help="show no row of the data")
    asked = parser.parse_args(arguments)
    try:
        print(f"Report: {write_report(asked.folder.expanduser(), pictures=not asked.no_gallery)}")
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error}. The report is written into {asked.folder}, which must be writable and have room.")


def closing_report(folder: Path, started: str) -> None:
    """On the jobs of one command. Their results stand even if this fails, so it raises nothing."""
    try:
        print(f"Report: {write_report(folder, started=started)}", flush=True)
    except Exception as error:
        log.warning("The report was not written (%r). The results are safe; try `advua report %s`.", error, folder)
