"""The release of qiqc."""

VERSION = "0.1.0"
