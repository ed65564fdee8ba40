"""Benchmarks and checks that are too slow for the tests. Run each as a module, from the top of the checkout."""
