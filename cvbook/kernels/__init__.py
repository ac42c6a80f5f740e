"""What exists only for speed or memory. No method is decided here."""
