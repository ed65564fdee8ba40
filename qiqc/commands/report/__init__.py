"""What a run learned: one self-contained page, and the labels that it disputes."""
