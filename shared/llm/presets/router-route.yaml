router:
  route: {}
