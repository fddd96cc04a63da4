apiVersion: v2
name: quartet
description: A Kubernetes control plane for model serving that takes KServe's API unchanged
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [inference, llm, kserve, vllm, gateway-api]
annotations:
  artifacthub.io/license: Apache-2.0
