# A Hugging Face classifier behind an Ingress with a class and a certificate of its own.
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: sentiment
  annotations:
    serving.kserve.io/ingressClassName: public
    serving.kserve.io/ingressTLSSecret: sentiment-tls
spec:
  predictor:
    model:
      modelFormat:
        name: huggingface
      storageUri: hf://distilbert/distilbert-base-uncased-finetuned-sst-2-english
