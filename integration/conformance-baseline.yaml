# Checks that can pass only on a server with the suite's own fixture tools.
# The suite fails on any other failure, and on one of these that passes.
server:
  # Both need the tool test_missing_capability.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
