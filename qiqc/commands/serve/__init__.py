"""The `serve` command. A request passes `gate`, is read by `api`, and waits in `batching` for the model."""
