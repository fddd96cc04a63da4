"""Train a classifier of irises, put it in the local cluster's S3 server under s3://BUCKET/FOLDER/, and
print what it predicts for every flower in the data set."""

import contextlib
import io
import json
import sys
from urllib.parse import urlsplit

import boto3
import joblib
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression


def upload(model: LogisticRegression, uri: str) -> None:
    s3 = boto3.client(
        "s3",
        endpoint_url="http://s3.storage.svc.cluster.local:8333",
        region_name="us-east-1",
        aws_access_key_id="quartet",
        aws_secret_access_key="local-cluster-only",
    )
    folder = urlsplit(uri)
    with contextlib.suppress(s3.exceptions.BucketAlreadyExists, s3.exceptions.BucketAlreadyOwnedByYou):
        s3.create_bucket(Bucket=folder.netloc)
    pickled = io.BytesIO()
    joblib.dump(model, pickled)
    s3.put_object(Bucket=folder.netloc, Key=folder.path.strip("/") + "/model.joblib", Body=pickled.getvalue())


def main(uri: str) -> None:
    iris = load_iris()
    model = LogisticRegression(max_iter=1000).fit(iris.data, iris.target)
    upload(model, uri)
    classes = model.predict(iris.data)
    answers = {"flowers": iris.data, "classes": classes, "species": iris.target_names[classes]}
    json.dump({name: values.tolist() for name, values in answers.items()}, sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
