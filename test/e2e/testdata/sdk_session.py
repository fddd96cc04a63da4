"""Take a service through its life with KServe's SDK, and print what the SDK returned as JSON.

Usage: sdk_session.py NAMESPACE STORAGE_URI GATEWAY_ADDRESS < flowers.json
"""

import asyncio
import base64
import contextlib
import json
import sys
import tempfile
import time
from urllib.parse import urlsplit

import httpx
import kserve
import numpy
from kubernetes.client import V1ObjectMeta, V1ResourceRequirements

NAME = "iris"
ACCOUNT = "made-by-the-sdk"
TIMEOUT_SECONDS = 180


def set_credentials(client: kserve.KServeClient, namespace: str) -> None:
    with tempfile.NamedTemporaryFile("w") as file:
        # The SDK copies these values into a Secret's data as they are.
        key, secret = (base64.b64encode(value).decode() for value in (b"quartet", b"local-cluster-only"))
        print(f"[default]\naws_access_key_id={key}\naws_secret_access_key={secret}", file=file, flush=True)
        client.set_credentials(
            "S3", namespace, file.name, ACCOUNT, s3_endpoint="s3.storage.svc.cluster.local:8333", s3_use_https="0"
        )


def service(namespace: str, uri: str, memory: str) -> kserve.V1beta1InferenceService:
    resources = V1ResourceRequirements(requests={"cpu": "50m", "memory": memory})
    model = kserve.V1beta1SKLearnSpec(storage_uri=uri, resources=resources)
    return kserve.V1beta1InferenceService(
        api_version=kserve.constants.KSERVE_V1BETA1,
        kind=kserve.constants.KSERVE_KIND_INFERENCESERVICE,
        metadata=V1ObjectMeta(name=NAME, namespace=namespace),
        spec=kserve.V1beta1InferenceServiceSpec(
            predictor=kserve.V1beta1PredictorSpec(service_account_name=ACCOUNT, sklearn=model)
        ),
    )


async def predict(gateway: str, url: str, flowers: list[list[float]]) -> list[int]:
    tensor = kserve.InferInput("flowers", [len(flowers), 4], "FP64")
    tensor.set_data_from_numpy(numpy.array(flowers), binary_data=False)
    request = kserve.InferRequest(NAME, [tensor])
    deadline = time.monotonic() + 60
    async with kserve.InferenceRESTClient(kserve.RESTConfig(protocol="v2")) as client:
        while True:
            try:
                response = await client.infer(f"http://{gateway}", request, NAME, {"Host": urlsplit(url).netloc})
                return [int(number) for number in response.outputs[0].as_numpy()]
            except httpx.HTTPStatusError:
                # The gateway learns of a ready pod a moment after Kubernetes does.
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(0.5)


def run(namespace: str, uri: str, gateway: str) -> dict[str, object]:
    client = kserve.KServeClient()
    set_credentials(client, namespace)

    client.create(service(namespace, uri, "200Mi"))
    client.wait_isvc_ready(NAME, namespace, timeout_seconds=TIMEOUT_SECONDS, polling_interval=1)
    url = client.get(NAME, namespace)["status"]["url"]
    classes = asyncio.run(predict(gateway, url, json.load(sys.stdin)))

    # This wait watches, so it sees every version of the status, where the first one polled.
    generation = client.patch(NAME, service(namespace, uri, "300Mi"))["metadata"]["generation"]
    client.wait_isvc_ready(NAME, namespace, watch=True, timeout_seconds=TIMEOUT_SECONDS, expected_generation=generation)
    deployment = client.app_api.read_namespaced_deployment(f"{NAME}-predictor", namespace)
    memory = deployment.spec.template.spec.containers[0].resources.requests["memory"]
    ready = client.is_isvc_ready(NAME, namespace, expected_generation=generation)

    client.delete(NAME, namespace)
    return {"url": url, "classes": classes, "readyAfterPatch": ready, "memoryAfterPatch": memory}


if __name__ == "__main__":
    # The SDK prints tables while it watches.
    with contextlib.redirect_stdout(sys.stderr):
        outcome = run(*sys.argv[1:])
    json.dump(outcome, sys.stdout)
