"""Settings, the cache, files, errors and progress. Nothing here knows of text or models."""
