"""`search`: look for better settings, and write them as a config file if they hold up on rows set aside."""
