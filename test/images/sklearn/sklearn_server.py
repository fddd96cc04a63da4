#!/usr/bin/env python3
"""Serve model.joblib with KServe's model server, taking the arguments of the stock scikit-learn runtime."""

import argparse
from pathlib import Path

import joblib
from kserve import InferRequest, InferResponse, Model, ModelServer, model_server
from kserve.utils.utils import get_predict_input, get_predict_response


class Estimator(Model):  # type: ignore[misc]
    def __init__(self, name: str, directory: Path) -> None:
        super().__init__(name)
        self.estimator = joblib.load(directory / "model.joblib")
        self.ready = True

    def predict(
        self, payload: dict[str, object] | InferRequest, headers: dict[str, str] | None = None
    ) -> dict[str, object] | InferResponse:
        return get_predict_response(payload, self.estimator.predict(get_predict_input(payload)), self.name)


def main() -> None:
    parser = argparse.ArgumentParser(parents=[model_server.parser])
    parser.add_argument("--model_dir", type=Path, required=True)
    args = parser.parse_args()
    ModelServer().start([Estimator(args.model_name, args.model_dir)])


if __name__ == "__main__":
    main()
