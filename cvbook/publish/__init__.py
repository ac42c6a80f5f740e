"""From notebooks to what readers get: the site, the PDF, the lab and the assignments."""


class PublishError(Exception):
    """Something that the user can mend. The command line prints it without a traceback."""
