"""What the SDK, the service and the solvers share."""
