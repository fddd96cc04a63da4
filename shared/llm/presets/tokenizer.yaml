router:
  scheduler: {}
