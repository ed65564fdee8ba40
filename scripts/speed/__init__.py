"""How fast qiqc is, beside the recipes that it replaces."""
