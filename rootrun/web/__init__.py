"""What a person sees in a browser, and the REST API behind it."""
