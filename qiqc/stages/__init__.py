"""Plain functions that read folders, fill one and return a summary. No stage imports another, or the cache."""
