#!/usr/bin/env python3
"""Download models as KServe's storage initializer does: URI DIRECTORY [URI DIRECTORY ...]."""

import logging
import sys

from kserve_storage import Storage


def main(args: list[str]) -> None:
    if not args or len(args) % 2:
        sys.exit("usage: storage-initializer URI DIRECTORY [URI DIRECTORY ...]")
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
    try:
        Storage.download_files(args[0::2], args[1::2])
    except Exception as error:
        # The log's tail becomes the pod's status message, so end with the cause, not a traceback.
        sys.exit(f"Download failed: {error}")


if __name__ == "__main__":
    main(sys.argv[1:])
