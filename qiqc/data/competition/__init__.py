"""What a competition's folder says about the task: its files, its targets and its sample submission."""
