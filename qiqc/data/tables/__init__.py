"""Read and check the user's tables, and write ours. Every cell is text, exactly as typed."""
