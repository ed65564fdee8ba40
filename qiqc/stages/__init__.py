"""The five stages: plain functions that read folders and fill one. Each returns a summary."""
