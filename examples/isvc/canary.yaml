# A fifth of the requests go to a new model, once it is ready. Only HTTPRoutes can split traffic, so
# this needs ingress.enableGatewayApi.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: fraud
spec:
  predictor:
    name: v1
    minReplicas: 5
    model:
      modelFormat:
        name: sklearn
      storageUri: pvc://models/fraud/v1
  canary:
    - trafficPercent: 20
      predictor:
        name: v2
        model:
          modelFormat:
            name: sklearn
          storageUri: pvc://models/fraud/v2
