"""From notebooks to what readers get: the site, the PDF, the lab and the assignments."""
