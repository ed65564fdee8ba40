from qiqc.cli.app import entry_point

entry_point()
