#!/usr/bin/env python3
"""A transformer that answers with an iris's species in place of its class number."""

import argparse

from kserve import Model, ModelServer, model_server

SPECIES = ("setosa", "versicolor", "virginica")


class SpeciesNamer(Model):  # type: ignore[misc]
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.ready = True

    def postprocess(self, result: dict[str, list[int]], headers: dict[str, str] | None = None) -> dict[str, list[str]]:
        return {"predictions": [SPECIES[number] for number in result["predictions"]]}


def main() -> None:
    args = argparse.ArgumentParser(parents=[model_server.parser]).parse_args()
    ModelServer().start([SpeciesNamer(args.model_name)])


if __name__ == "__main__":
    main()
