"""The training methods, as the book prints them."""
