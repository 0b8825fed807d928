"""What the outside world is shown, over HTTP and in webhooks."""
