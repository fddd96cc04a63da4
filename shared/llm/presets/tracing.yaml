tracing:
  exporter: otlp
  exporterEndpoint: http://otel-collector:4317
  sampler: parentbased_traceidratio
  samplerArg: "0.05"
