"""The Sphinx extensions that ``sphinx_glue`` loads, one for each job."""
