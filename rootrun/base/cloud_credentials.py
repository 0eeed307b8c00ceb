"""The environment variables through which a program gets a company cloud's credentials."""

CLOUD_VARIABLES = ("AWS_SECRET_ACCESS_KEY",)
