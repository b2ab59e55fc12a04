"""HTTP routes, authentication and the server's configuration."""
