"""The sections of the page. Each is a function that gives a `Section`, or None if it has nothing to show."""
