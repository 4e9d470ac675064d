"""The command's arguments."""

import argparse
import sys
from pathlib import Path

from advua.core.checks import InputError
lazy from advua.report.page.write import write_report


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
