"""One module for each artifact: its file names, its summary, its writer and its reader."""
