"""Ensembles of networks that take a table as it is."""
