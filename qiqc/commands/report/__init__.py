"""`report`: one self-contained page on what a model learned, and the labels that it disputes.

`command` turns a run into the records of `facts`. `layouts` says which `sections` each task gets. A section is a list
of `blocks`, such as tables and `charts`, and `page` draws those with the `templates`.
"""
